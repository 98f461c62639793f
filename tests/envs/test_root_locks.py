"""`gpuprov lock` pins the base conda and the build tools, with the real solver."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.packages import make_repodata

PACKAGES = {
    "python 3.12.1 0": [],
    "pip 25.0 0": ["python"],
    "conda 25.1 0": ["python"],
    "conda 26.1 0": ["python", "__glibc >=2.28"],
    "uv 0.12.0 0": [],
    "micromamba 2.9.0 0": [],
}
ROME = "rome: {nodes: n1, cpu: zen2, glibc: '2.28'}"
GRACE = "grace: {nodes: n2, cpu: neoverse_v2, glibc: '2.34'}"


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.publish({})
        self.write()

    def publish(self, more):
        for subdir in ("linux-64", "linux-aarch64"):
            make_repodata(self.folder / "mirror/conda-forge", PACKAGES | more, subdir)

    def write(self, more="", classes=ROME):
        network = f"network: {{conda_mirror: '{(self.folder / 'mirror').as_uri()}'}}"
        text = f"schema: 1\nname: t\nroot: /r\ncompute: {{{classes}}}\n{network}\n{more}"
        (self.folder / "site.yaml").write_text(text)

    def lock(self, *arguments, status=0):
        return lock(self.folder, *arguments, status=status)

    def pins(self, name):
        stored = json.loads((self.folder / f"locks/root/{name}.lock").read_text())
        assert stored["schema"] == 1
        assert all(len(package["sha256"]) == 64 for package in stored["conda"])
        return {package["name"]: package["version"] for package in stored["conda"]}

    def locked(self):
        return sorted(path.stem for path in self.folder.glob("locks/root/*"))


def lock(site, *arguments, status=0):
    command = [sys.executable, "-c", "from gpuprov.cli import main; main()", "lock", site]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_nothing_moves_until_it_is_asked_to(site):
    assert "root/tools-linux-64: locked 3 packages" in site.lock()
    assert site.pins("conda-linux-64") == {"conda": "26.1", "python": "3.12.1"}
    site.publish({"python 3.12.2 0": [], "uv 0.13.0 0": []})
    assert site.lock() == "root/conda-linux-64: unchanged\nroot/tools-linux-64: unchanged\n"
    assert "~ uv 0.12.0 0 -> 0.13.0 0\n  This is for new roots." in site.lock("--update", "uv")
    assert site.pins("tools-linux-64") == {
        "python": "3.12.1",
        "uv": "0.13.0",
        "micromamba": "2.9.0",
    }


def test_another_version_of_conda_makes_its_lock_stale(site):
    site.lock()
    site.publish({"python 3.12.2 0": []})
    site.write("conda: {version: '25.1'}")
    assert "conda-linux-64.lock is stale" in site.lock("--check", status=1)
    site.lock()
    assert site.pins("conda-linux-64") == {"conda": "25.1", "python": "3.12.1"}


@pytest.mark.slow
def test_updating_everything_and_failing_to(site):
    site.lock()
    site.publish({"python 3.12.2 0": []})
    site.lock("--update")
    assert (
        site.pins("conda-linux-64")["python"] == site.pins("tools-linux-64")["python"] == "3.12.2"
    )
    assert site.lock("--check").count("up to date") == 2
    site.write("conda: {version: '99'}")
    assert "root/conda-linux-64 was not locked" in site.lock(status=1)
    assert site.pins("conda-linux-64")["conda"] == "26.1"
    (site.folder / "locks/root/tools-linux-64.lock").write_text('{"schema": 2}')
    assert "tools-linux-64.lock: not a lock of schema 1" in site.lock("--check", status=2)


@pytest.mark.parametrize(
    ("keys", "bases"),
    [
        ("shared_root: true\nlogin: {nodes: head, cpu: neoverse_v2}", ["aarch64"]),
        ("shared_root: false", ["64", "aarch64"]),
        ("conda: {distribution: existing, prefix: /opt/conda}", []),
    ],
)
def test_each_platform_that_gets_them_has_its_locks(site, keys, bases):
    site.write(keys, f"{ROME}, {GRACE}")
    site.lock()
    tools = ["tools-linux-64", "tools-linux-aarch64"]
    assert site.locked() == [*(f"conda-linux-{each}" for each in bases), *tools]


def test_the_base_suits_the_oldest_glibc(site):
    site.write("login: {nodes: head, glibc: '2.17'}")
    site.lock()
    assert site.pins("conda-linux-64")["conda"] == "25.1"


def test_a_site_that_the_first_release_locked_still_passes_the_check():
    said = lock(Path(__file__).parents[1] / "released/1/site.yaml", "--check")
    assert "root/conda-linux-64: not locked, so new roots may differ." in said
