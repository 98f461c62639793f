"""Other tools' locks are pinned file for file."""

import hashlib
import shutil

import pytest
from rattler import Channel

from gpuprov.envs.pip_files import PipFiles
from gpuprov.errors import GpuprovError
from tests.envs.projects.conftest import Project
from tests.project_tools import uv

PYPROJECT = """
    [project]
    name = "app"
    version = "1"
    requires-python = ">=3.10"
    dependencies = ["alpha", "binary"]
    [tool.uv]
    index-url = "URL/simple"
"""


@pytest.fixture
def locked(project):
    project.write({"pyproject.toml": PYPROJECT})
    uv(project.folder, "lock", "--resolution=lowest-direct")
    return project


def fetch(project, file, name):
    lock, request = project.lock(file), project.request(file)
    [package] = [package for package in lock.pip if package.name == name]
    return request.downloads.local_copy(PipFiles(request, lock.python).artifact(package))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_nothing_is_solved_again_and_python_suits_the_wheels(locked):
    lock = locked.lock("uv.lock")
    assert (lock.version_of("alpha"), lock.python) == ("1.0", "3.12.9")


def test_a_file_with_another_hash_is_refused(locked):
    edit(locked.folder / "uv.lock", locked.lock("uv.lock").pip[0].sha256, "0" * 64)
    with pytest.raises(GpuprovError, match=f"not {'0' * 64}. It was not used"):
        fetch(locked, "uv.lock", "alpha")


def test_files_come_from_the_sites_mirror_or_else_from_the_locks_own_url(locked):
    locked.network["pip_index"] = f"{locked.url}/whl/cu126"
    assert fetch(locked, "uv.lock", "alpha").name == "alpha-1.0-py3-none-any.whl"
    locked.network["pip_index"] = f"{locked.url}/simple"
    edit(locked.folder / "uv.lock", "/simple/binary/", "/gone/")
    assert fetch(locked, "uv.lock", "binary").name.startswith("binary-1.0-cp312")


def test_a_pin_with_no_wheel_for_the_nodes_is_named(locked):
    locked.glibc = "2.17"
    said = locked.error("uv.lock")
    assert "binary 1.0 is locked with no source, and no wheel" in said
    assert "Move that pin, and run `uv lock`." in said


def test_the_digest_follows_the_lock_but_not_its_place_or_line_ends(locked, tmp_path_factory):
    locked.write({"pyproject.toml": PYPROJECT + "[build-system]\nrequires = []"})
    uv(locked.folder, "export", "--resolution=lowest-direct", "--output-file=pylock.toml")
    files = ("uv.lock", "pylock.toml", "pyproject.toml")
    before = [locked.request(file).inputs for file in files]
    moved = Project(tmp_path_factory.mktemp("moved"), locked.url)
    shutil.copytree(locked.folder, moved.folder)
    for path in (moved.folder / file for file in files):
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert [moved.request(file).inputs for file in files] == before
    uv(locked.folder, "lock", "--upgrade")
    assert locked.request("uv.lock").inputs != before[0]


def test_a_pylocks_own_extras_and_groups(project):
    def entry(name, marker):
        wheel = f'{{url = "URL/simple/{name}/{name}-1.0-py3-none-any.whl"}}'
        return f'[[packages]]\nname = "{name}"\nmarker = "{marker}"\nwheels = [{wheel}]\n'

    head = 'lock-version = "1.0"\ncreated-by = "x"\nextras = ["a"]\ndefault-groups = ["main"]\n'
    entries = entry("alpha", "'a' in extras") + entry("beta", "'main' in dependency_groups")
    project.write({"pylock.toml": head + entries})
    assert project.pins("pylock.toml") == {"beta": "1.0"}
    assert project.pins("pylock.toml", extras="a", groups=[]) == {"alpha": "1.0"}


@pytest.mark.parametrize("fragment", ["", "#{md5}", "#{sha256}", "#sha256:{sha256}"])
def test_an_explicit_list(project, packages, fragment):
    def line(name):
        data = (packages[0] / "conda-forge/linux-64" / name).read_bytes()
        hashes = {each: hashlib.new(each, data).hexdigest() for each in ("md5", "sha256")}
        return f"URL/conda-forge/linux-64/{name}{fragment.format(**hashes)}", hashes["sha256"]

    lines = dict(map(line, ["python-3.10.9-0_cpython.tar.bz2", "tool-1.0-0.tar.bz2"]))
    project.write({"spec.txt": "\n".join(["# platform: linux-64", "@EXPLICIT", *lines])})
    assert [package.sha256 for package in project.lock("spec.txt").packages] == [*lines.values()]


def test_an_explicit_lists_md5_is_checked(project):
    url = "URL/conda-forge/linux-64/python-3.10.9-0_cpython.tar.bz2"
    project.write({"spec.txt": f"@EXPLICIT\n{url}#{'0' * 32}"})
    assert f"not {'0' * 32}" in project.error("spec.txt")


def test_a_named_channel_goes_through_the_sites_mirror(project):
    url = f"{Channel('conda-forge').base_url}linux-64/python-3.10.9-0_cpython.tar.bz2"
    project.write({"spec.txt": f"@EXPLICIT\n{url}"})
    assert [package.channel for package in project.lock("spec.txt").conda] == ["conda-forge"]


def test_condas_export_is_not_taken_for_pips_requirements(project):
    header = "# $ conda create --name <env> --file <this file>\n"
    project.write({"requirements.txt": f"{header}alpha=1.0=pypi_0\nlib=1.0=0\n"})
    assert project.pins("requirements.txt") == {"alpha": "1.0", "lib": "1.0"}
