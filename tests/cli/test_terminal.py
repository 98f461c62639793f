"""The command as a shell meets it: terminals, pipes, locales and completion."""

import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

GPUPROV = Path(sys.executable).with_name("gpuprov")
SITE = """
conda: {channels: "https://me:s3cret@example.org/conda"}
compute: {a100: {nodes: gpu1, gpu: {model: A100}, driver: 535.104.05}}
envs: {env: {file: env.yaml}}
"""


@pytest.fixture
def site(make_site):
    return make_site(SITE, {"env.yaml": "channels: [defaults]\ndependencies: [python]"}).path


def run(*arguments, stdout=subprocess.PIPE, **variables):
    env = os.environ | {"NO_COLOR": ""} | variables
    return subprocess.run([GPUPROV, *arguments], stdout=stdout, stderr=subprocess.PIPE, env=env)


def on_a_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    run(*arguments, stdout=theirs, **variables)
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # The end of a terminal's output is an error.
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    return shown


def test_colour_is_for_terminals_that_want_it(site):
    assert b"\x1b[32mworks" in on_a_terminal("check", site)
    for plain in (on_a_terminal("check", site, NO_COLOR="1"), run("check", site).stdout):
        assert b"works" in plain
        assert b"\x1b" not in plain


def test_a_reader_that_has_gone_gets_no_complaint():
    reader, writer = os.pipe()
    os.close(reader)
    done = run("schema", stdout=writer)
    os.close(writer)
    assert done.stderr == b""


def test_a_full_disk_is_no_traceback():
    with open("/dev/full", "wb") as full:
        done = run("schema", stdout=full)
    assert done.returncode
    assert done.stderr.startswith(b"gpuprov: No space left on device")


def test_what_the_locale_cannot_spell_is_escaped(tmp_path):
    done = run("init", tmp_path / "\u03b1", PYTHONIOENCODING="latin-1")
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_mistyped_command_gets_a_hint():
    done = run("chek")
    assert done.returncode == 2
    assert b'Did you mean "check"?' in done.stderr


def test_validate_hides_a_channel_s_password(site):
    assert b"https://***@example.org/conda takes" in run("validate", site).stdout


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("d", "plain,discover plain,drift"),
        ("--v", "plain,--version"),
        ("check ", "file,"),
        ("check missing.yaml --d", "plain,--driver"),
        ("env ro", "plain,rollback"),
    ],
)
def test_completion(line, offered):
    words = {"COMP_WORDS": f"gpuprov {line}", "COMP_CWORD": str(1 + line.count(" "))}
    done = run(_GPUPROV_COMPLETE="bash_complete", **words)
    assert (done.stdout.decode().split(), done.stderr) == (offered.split(), b"")
