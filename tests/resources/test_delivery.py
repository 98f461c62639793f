"""Files reach a root's cache in batches, by the real curl, wget and tar."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from gpuprov.envs.downloads import Artifact
from gpuprov.errors import GpuprovError, RemoteError
from gpuprov.resources.root.delivery import cached_path, deliver
from gpuprov.site import RootSettings
from gpuprov.site.validation import validated

PROGRAMS = (
    "awk cat chmod cut date df grep mkdir mv rm seq sh sha256sum stat sync tail tar uname xargs"
)
OLD_CURL = f"""#!/bin/sh
case "$*" in *--fail-early*) exit 2 ;; esac
exec {shutil.which("curl")} "$@"
"""


class ThisMachine:
    def __init__(self, folder, client):
        self.lines, self.uploads, self.bin = [], 0, folder / "bin"
        self.log = self.lines.append
        self.bin.mkdir()
        for name in PROGRAMS.split():
            (self.bin / name).symlink_to(shutil.which(name))
        if client == "curl before 7.52":
            (self.bin / "curl").write_text(OLD_CURL)
            (self.bin / "curl").chmod(0o755)
        else:
            (self.bin / client).symlink_to(shutil.which(client))

    def run(self, script):
        env = os.environ | {"PATH": str(self.bin)}
        done = subprocess.run(["sh"], input=script, env=env, capture_output=True, text=True)
        if done.returncode:
            raise RemoteError(done.stderr)
        return done.stdout.splitlines()

    def upload(self, source, destination):
        self.uploads += 1
        Path(destination).write_bytes(self.in_transit(source.read()))

    def is_news(self, _message):
        return True

    def in_transit(self, data):
        return data


@pytest.fixture(scope="module")
def everything(tmp_path_factory, serve):
    return serve(tmp_path_factory.getbasetemp())


@pytest.fixture
def artifacts(tmp_path, everything):
    (served := tmp_path / "served").mkdir()
    url = f"{everything}/{tmp_path.name}/served"

    def artifact(number):
        (served / f"p{number}.conda").write_bytes(data := f"package {number};".encode())
        sha256 = hashlib.sha256(data).hexdigest()
        return Artifact(f"p{number}.conda", sha256, lambda: f"{url}/p{number}.conda", len(data))

    return list(map(artifact, range(30)))


def site_in(folder, **network):
    keys = {"root": f"{folder}/root", "network": network}
    (folder / "root").mkdir()
    return validated(RootSettings, keys, lambda _: "", folder=folder)


def cached(site):
    """By name. Each is in the folder of its checksum, and no draft is left."""
    paths = [path for path in Path(site.root, "cache/files").rglob("*") if path.is_file()]
    assert all(hashlib.sha256(p.read_bytes()).hexdigest() == p.parent.name for p in paths)
    assert not list(Path(site.root).rglob(".draft*"))
    return {path.name for path in paths}


@pytest.mark.parametrize("client", ["curl", "curl before 7.52", "wget"])
def test_the_node_downloads_with_what_it_has(tmp_path, artifacts, client):
    node, site = ThisMachine(tmp_path, client), site_in(tmp_path)
    deliver(node, site, artifacts)
    assert (cached(site), node.uploads) == ({each.name for each in artifacts}, 0)


@pytest.mark.parametrize(("damage", "cause"), [(b"other", "has the sha256"), (None, "404")])
def test_one_bad_download_is_named_and_is_not_cached(tmp_path, artifacts, damage, cause):
    node, site, path = (
        ThisMachine(tmp_path, "curl"),
        site_in(tmp_path),
        tmp_path / "served/p11.conda",
    )
    path.write_bytes(damage) if damage else path.unlink()
    with pytest.raises(GpuprovError, match=f"p11.conda.*{cause}"):
        deliver(node, site, artifacts)
    assert cause in node.lines[-1]
    assert {"p10.conda", "p11.conda"} & cached(site) == {"p10.conda"}


def test_damage_that_keeps_size_and_time_is_found_by_verifying(tmp_path, artifacts):
    node, site = ThisMachine(tmp_path, "curl"), site_in(tmp_path)
    deliver(node, site, artifacts[:2])
    (path := Path(cached_path(site, artifacts[0]))).chmod(0o644)
    path.write_bytes(b"damaged 0;")
    os.utime(path, (0, 0))
    deliver(node, site, artifacts[:2])
    assert path.read_bytes() == b"damaged 0;"
    deliver(node, site, artifacts[:2], verify=True)
    assert cached(site) == {"p0.conda", "p1.conda"}


def test_many_files_take_few_uploads(tmp_path, artifacts):
    node, site = ThisMachine(tmp_path, "curl"), site_in(tmp_path, offline=True)
    deliver(node, site, artifacts)
    assert (cached(site), node.uploads) == ({each.name for each in artifacts}, 2)


@pytest.mark.parametrize("count", [1, 3])
def test_a_file_that_is_damaged_on_its_way_up_is_not_cached(tmp_path, artifacts, count):
    node, site = ThisMachine(tmp_path, "curl"), site_in(tmp_path, offline=True)
    node.in_transit = lambda data: data.replace(b"package 0;", b"damaged 0;")
    with pytest.raises(
        GpuprovError, match=r"p0.conda has the sha256 \w+, not \w+. It was not used"
    ):
        deliver(node, site, artifacts[:count])
    assert cached(site) == {each.name for each in artifacts[1:count]}
