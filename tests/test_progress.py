"""What long work shows, in a pipe and on a terminal."""

import os
import re
import subprocess
import sys

import pytest

from gpuprov import progress
from tests.terminals import left_on_the_screen, shown_on_a_terminal, without_colour

MIB = 1 << 20
DOWNLOAD = """
import sys
from pathlib import Path
from gpuprov.concurrency import patch_standard_library
patch_standard_library()
from gpuprov.envs.downloads import Downloads
from gpuprov.site.conda import Network
Downloads(Path(sys.argv[1]), Network()).download(sys.argv[2], "big.whl")
"""
TWO_BARS = """
import click, sys
from gpuprov.progress import bar
with bar("first") as one, bar("[second]") as two:
    one("linking", 0, None), two("1/2", 1, 2)
    click.echo("a [line]", err=True)
    sys.stderr.write("    / a spinner\\r"), sys.stderr.flush(), sys.stderr.write("\\033[K")
print("the end", file=sys.stderr)
"""


def python(*arguments, env, **options):
    return subprocess.Popen([sys.executable, "-c", *arguments], env=os.environ | env, **options)


@pytest.fixture
def slow_download(tmp_path, serve):
    (tmp_path / "slow").mkdir()
    (tmp_path / "slow/big.whl").write_bytes(bytes(10 * MIB))
    return DOWNLOAD, tmp_path / "cache", f"{serve(tmp_path)}/slow/big.whl"


@pytest.mark.slow
def test_a_download_writes_a_few_lines_to_a_pipe(slow_download):
    said = python(*slow_download, env={}, stderr=subprocess.PIPE, text=True).communicate()[1]
    *during, last = said.splitlines()
    assert 1 <= len(during) <= 3
    assert re.fullmatch(r"downloading big.whl: \d+\.\d of 10.0 MiB, [\d.]+ MiB/s", during[0])
    assert re.fullmatch(r"downloading big.whl: 10.0 MiB in \d+ s, [\d.]+ MiB/s", last)


@pytest.mark.slow
def test_a_download_draws_a_bar_on_a_terminal_and_erases_it(slow_download):
    shown = shown_on_a_terminal(python, *slow_download)
    steps = re.findall(
        r"downloading big.whl [━╸╺]+ \S+ (\S+) of 10.0 MiB, \S+ MiB/s", without_colour(shown)
    )
    assert len(set(steps)) > 3
    assert re.fullmatch(r"downloading big.whl: 10.0 MiB in .*\s*", left_on_the_screen(shown))


def test_bars_share_the_screen_with_each_other_and_with_lines():
    shown = shown_on_a_terminal(python, TWO_BARS)
    assert re.search(r"first .* linking\s+\[second\] .* 1/2", without_colour(shown))
    assert left_on_the_screen(shown).split("\n")[:2] == ["a [line]", "the end"]
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l"), "the cursor stays hidden"


def test_a_short_transfer_leaves_no_line():
    lines = []
    with progress.transfer("uploading", MIB, lines.append) as state:
        state.advance(MIB)
    assert lines == []


def test_the_rate_is_that_of_the_last_seconds(monkeypatch):
    clock = iter([0, 10, 20, 30])
    monkeypatch.setattr(progress.time, "monotonic", lambda: next(clock))
    state = progress.Transfer(4096 * MIB)
    state.advance(500 * MIB)
    said = [state.describe(), state.describe(), state.summary()]
    monkeypatch.undo()
    assert said == [
        "500 of 4096 MiB, 50.0 MiB/s",
        "500 of 4096 MiB, 0.0 MiB/s",
        "500 MiB in 30 s, 16.7 MiB/s",
    ]
