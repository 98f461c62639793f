"""`--trusted-host`, against an index on loopback whose certificate nobody vouches for."""

import hashlib
import json
import subprocess
import sys

import pytest

from gpuprov.envs.downloads import Downloads
from gpuprov.envs.requirements import PipList
from gpuprov.envs.source_trees import checkout, resolve_ref
from gpuprov.envs.trusted_hosts import is_trusted
from gpuprov.errors import GpuprovError
from gpuprov.site.conda import Network
from tests.packages import make_channel, make_index, make_wheel

SITE = """\
schema: 1
name: test
root: /shared
network: {{conda_mirror: "{mirror}", pytorch_index: "off"}}
compute: {{x: {{nodes: n1, cpu: zen2, glibc: "2.28", driver: 550.54.15, gpu: {{model: A100}}}}}}
envs: {{e: {{file: {file}}}}}
"""
FILES = {
    "env.yml": "dependencies: [python, pip: [-i URL, --trusted-host 127.0.0.1, tiny]]",
    "requirements.txt": "--index-url URL --trusted-host=HOST\ntiny",
    "pyproject.toml": """
        project = {name = "p", version = "1", dependencies = ["tiny"]}
        tool.uv = {index-url = "URL", allow-insecure-host = ["URL"]}
    """,
}


@pytest.mark.parametrize(
    ("file", "has_hashes"), [*((file, True) for file in FILES), ("env.yml", False)]
)
def test_lock_downloads_from_a_trusted_host(tmp_path, serve, file, has_hashes):
    make_channel(tmp_path / "conda-forge", {"python 3.11.9 0": ([], {}), "pip 25.0 0": ([], {})})
    wheel = make_wheel(tmp_path / "index", "tiny", "1")
    make_index(wheel, has_hashes)
    url = serve(wheel.parent, self_signed=True)
    (tmp_path / file).write_text(FILES[file].replace("URL", url).replace("HOST", url[8:]))
    (tmp_path / "site.yaml").write_text(SITE.format(mirror=tmp_path.as_uri(), file=file))
    command = [sys.executable, "-c", "from gpuprov.cli import main; main()", "lock", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Warning" in done.stderr) == (0, False), done.stderr
    [pin] = json.loads((tmp_path / "locks/e_x.lock").read_text())["pip"]
    assert pin["sha256"] == hashlib.sha256(wheel.read_bytes()).hexdigest()
    assert (tmp_path / "locks/e_x.binaries.json").exists(), done.stdout + done.stderr


def test_git_follows_uv_in_trusting_the_host(tmp_path, serve):
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    (tmp_path / "file").write_text("whole")
    for words in ("init -q", "add file", "commit -qm first", "update-server-info"):
        subprocess.run([*git, *words.split()], check=True)
    url = f"{serve(tmp_path, self_signed=True)}/.git"
    trusting = Downloads(tmp_path / "cache", Network(), ("127.0.0.1",))
    tree = checkout(trusting, url, resolve_ref(trusting, url, None))
    assert (tree / "file").read_text() == "whole"
    with pytest.raises(GpuprovError, match="certificate"):
        resolve_ref(Downloads(tmp_path / "cache", Network(), ("localhost",)), url, None)


@pytest.mark.parametrize(
    ("host", "url", "expected"),
    [
        ("Index.example", "https://me:secret@index.example:8443/a", True),
        ("index.example:443", "https://index.example/a", True),
        ("https://index.example:8443/simple", "https://index.example:8443/a", True),
        ("index.example:8443", "https://index.example/a", False),
        ("index.example:443", "https://index.example:8443/a", False),
        ("index.example", "https://files.index.example/a", False),
        ("index.example", "https://index.example@other.example/a", False),
        ("http://index.example", "https://index.example/a", False),
    ],
)
def test_only_the_named_host_is_trusted(host, url, expected):
    assert is_trusted(url, [host]) is expected


def test_a_line_may_hold_several_options(tmp_path):
    pip = PipList()
    pip.add("-i https://a.example/x--y --trusted-host a.example --pre", tmp_path, "here")
    assert pip.options == [
        "--index-url=https://a.example/x--y",
        "--trusted-host=a.example",
        "--pre",
    ]
