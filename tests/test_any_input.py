"""Whatever a file or a node holds, the answer is a result or a refusal, never a crash."""

import base64
import re
import resource
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuprov import node
from gpuprov.envs.spec import read_env_file
from gpuprov.errors import InputError
from gpuprov.probe.frame import Reading, Section, read_answers
from gpuprov.site import load_site
from tests.conftest import CHECKOUT

HEAD = "schema: 1\nname: t\nroot: /r\n"
NOISE = st.text(max_size=6) | st.sampled_from(
    ["", "[]", "{}", "~", "[[a]]", "{a: b}", "-1", "9" * 5000, "²", "*a", "!!x", '"', "\n", "\0"]
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("input")


@cache
def damaged(key):
    """One of the shipped files that have this key, with one word replaced."""
    texts = [path.read_text() for path in sorted(CHECKOUT.glob("inventories/*/*.yaml"))]
    words = [
        (text, word.span())
        for text in (re.sub(r"(?m)(^| )#.*", "", text) for text in texts if f"\n{key}:" in text)
        for word in re.finditer(r"[\w./@=+-]+", text)
    ]
    return st.builds(
        lambda at, noise: at[0][: at[1][0]] + noise + at[0][at[1][1] :],
        st.sampled_from(words),
        NOISE,
    )


@pytest.mark.parametrize(("key", "read"), [("compute", load_site), ("dependencies", read_env_file)])
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused_by_name(folder, key, read, data):
    (folder / "file.yaml").write_text(data.draw(damaged(key)))
    refusal = ""
    try:
        read(folder / "file.yaml")
    except InputError as error:
        refusal = str(error)
    assert not refusal or str(folder) in refusal


@given(st.binary(max_size=9000), st.integers(1, 3000), st.text())
def test_a_frame_carries_any_bytes_past_any_chatter(output, width, chatter):
    encoded = base64.b64encode(output + b"\nexit 0").decode()
    lines = []
    for start in range(0, len(encoded), width):
        lines += [f"Note: {chatter}", f"@gpuprov 0 {encoded[start : start + width]}"]
    expected = Reading("ok", 0, output.decode(errors="replace"))
    assert read_answers([Section("a", "")], lines) == {"a": expected}


@pytest.mark.parametrize("shell", ["sh", "bash"])
@given(text=st.text() | NOISE)
def test_text_stays_text_in_a_script(shell, text):
    text = text.replace("\0", "")
    script = node.script(value=text) + '\nprintf %s "$value"'
    assert subprocess.check_output([shell], input=script.encode()) == text.encode()


def aliases(shape):
    return "x-0: &a0 {k: v}\n" + "".join(
        f"x-{n}: &a{n} {shape.format(', '.join([f'*a{n - 1}'] * 9))}\n" for n in range(1, 15)
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("#" * (5 << 20), "limit of 4 MiB"),
        ("x-a: " + "[" * 100_000, "deeper than 32"),
        ("x-a: &a [*a]", "deeper than 32"),
        (aliases("[{}]"), "more than 200000 values"),
        (aliases("{{<<: [{}]}}"), "more than 200000 values"),
        ("compute: {a: {nodes: 'n[1-99999999999]'}}", "limit of 100000 nodes"),
        ("compute: {a: {nodes: 'r[1-999]n[1-999]'}}", "limit of 100000 nodes"),
    ],
    ids=["size", "nesting", "cycle", "aliases", "merges", "range", "product"],
)
def test_past_a_limit_comes_a_refusal_within_caps(tmp_path, text, said):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (500 << 20, 500 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    (tmp_path / "site.yaml").write_text(HEAD + text)
    command = [Path(sys.executable).with_name("gpuprov"), "validate", tmp_path / "site.yaml"]
    done = subprocess.run(command, preexec_fn=cap, capture_output=True, text=True)
    assert done.returncode == 2, done.stderr
    assert said in done.stderr
