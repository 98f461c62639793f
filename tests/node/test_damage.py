"""The checks of a conda prefix and of the cache of downloads, on made-up folders."""

import gzip
import hashlib
import json
import os
import shutil
import subprocess

import pytest

from gpuprov.node import script
from gpuprov.resources.root.scripts import HERE, root_script

PACKAGES = "lib/python3.12/site-packages"


def write(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)


def run(text):
    return subprocess.check_output(["sh", "-eu"], input=text, text=True).splitlines()


@pytest.fixture
def prefix(tmp_path):
    files = [f"{PACKAGES}/six.py", f"{PACKAGES}/six-1.0.dist-info/METADATA", "lib/linked/x"]
    (tmp_path / "lib/real").mkdir(parents=True)
    (tmp_path / "lib/linked").symlink_to("real")
    for name in (".gpuprov", *files):
        write(tmp_path / name)
    write(tmp_path / "lib/pkgconfig/python3.pc", f"prefix={tmp_path}\n")
    unneeded = ["share/man/six.1", f"{PACKAGES}/__pycache__/six.pyc"]
    write(tmp_path / "conda-meta/six-1.0-0.json", json.dumps({"files": files + unneeded}, indent=2))
    write(tmp_path / "conda-meta/history", "+a::six-0.9-0\n-a::six-0.9-0\n+a::six-1.0-0\n")
    return tmp_path


def damage(prefix):
    return run(f"{script('install/damage.sh')}\nprefix_damage {prefix}")


def test_a_purged_record_is_missed_like_any_file(prefix):
    assert damage(prefix) == []
    (prefix / "conda-meta/six-1.0-0.json").unlink()
    assert damage(prefix) == ["damaged: it lacks conda-meta/six-1.0-0.json"]


def test_pip_may_replace_a_package_of_the_base_conda(prefix):
    shutil.rmtree(prefix / PACKAGES)
    assert damage(prefix) == [f"damaged: it lacks {PACKAGES}/six-1.0.dist-info/METADATA and 1 more"]
    write(prefix / PACKAGES / "Six-2.0.dist-info/METADATA")
    assert damage(prefix) == []


@pytest.mark.parametrize("has_checksum", [True, False])
@pytest.mark.parametrize(
    ("is_newer", "verify", "is_fetched"), [(False, 0, False), (True, 0, True), (False, 1, True)]
)
def test_a_download_is_read_only_on_suspicion(tmp_path, has_checksum, is_newer, verify, is_fetched):
    whole = gzip.compress(b"whole")
    name = f"{hashlib.sha256(whole).hexdigest() if has_checksum else 'key'}/a.tar.gz"
    write(file := tmp_path / "cache/files" / name)

    def lacking(content):
        file.write_bytes(content)
        os.utime(file, (5, 5))
        os.utime(file.parent, (1, 1) if is_newer else (9, 9))
        wanted = f"{verify} {len(whole)} {name}"
        return run(root_script(str(tmp_path), HERE / "missing.sh", wanted=wanted))[1:]

    assert lacking(whole) == []
    assert lacking(whole[:-1]) == [name]
    assert lacking(whole[:-1] + b"!") == [name] * is_fetched
