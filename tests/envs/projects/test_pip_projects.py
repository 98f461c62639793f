"""Requirements files and pyproject.toml, against what the real uv makes of them."""

import hashlib
import os
import subprocess
import tomllib

import pytest

from gpuprov.envs.pip_files import PipFiles
from gpuprov.errors import InputError
from tests.envs.projects.conftest import make_sdist
from tests.project_tools import uv

PYPROJECT = """
    [project]
    name = "app"
    version = "1"
    requires-python = ">=3.11"
    dependencies = ["top", "member", "absent; sys_platform == 'win32'"]
    [project.optional-dependencies]
    More_Things = ["top[more]"]
    all = ["app[more-things]"]
    gpu = ["gamma"]
    [dependency-groups]
    dev = ["checker"]
    lint = [{include-group = "dev"}, "binary"]
    [tool.uv]
    constraint-dependencies = ["checker<2"]
    override-dependencies = ["alpha>=2"]
    environments = ["sys_platform == 'linux'"]
    [tool.uv.workspace]
    members = ["packages/*"]
    [tool.uv.sources]
    member = {workspace = true}
    gamma = [{index = "torch", extra = "gpu"}]
    [[tool.uv.index]]
    name = "torch"
    url = "URL/whl/cu126"
    explicit = true
    [[tool.uv.index]]
    url = "URL/simple"
    default = true
"""
MEMBER = """
    [project]
    name = "member"
    version = "1"
    dependencies = ["wheel<2"]
    [build-system]
    requires = ["setuptools"]
"""
WORKSPACE = {"pyproject.toml": PYPROJECT, "packages/member/pyproject.toml": MEMBER}


@pytest.mark.parametrize("file", ["pyproject.toml", "uv.lock", "pylock.toml"])
@pytest.mark.parametrize(
    ("keys", "flags"),
    [
        ({}, []),
        ({"extras": ["all", "gpu"], "groups": []}, ["--extra=all", "--extra=gpu", "--no-dev"]),
        ({"groups": "lint"}, ["--no-dev", "--group=lint"]),
    ],
)
def test_it_gets_the_versions_that_uv_does(project, file, keys, flags):
    project.write(WORKSPACE)
    uv(project.folder, "export", "--output-file=pylock.toml", *flags)
    locked = tomllib.loads((project.folder / "pylock.toml").read_text())["packages"]
    wanted = {each["name"]: each.get("version") for each in locked}
    assert (wanted["alpha"], wanted["wheel"], wanted["member"]) == ("2.0", "1.0", None)
    keys = {} if file == "pylock.toml" else keys
    assert project.pins(file, python="3.11", **keys) == wanted


def test_a_member_takes_its_workspaces_settings(project):
    member = MEMBER.replace("wheel<2", "checker")
    project.write(WORKSPACE | {"packages/member/pyproject.toml": member})
    assert project.pins("packages/member/pyproject.toml") == {"checker": "1.0", "member": None}


def test_the_first_index_wins_for_uv_and_the_best_version_for_pip(project):
    project.write({"requirements.txt": "--extra-index-url URL/whl/cu126\ngamma"})
    assert project.pins("requirements.txt") == {"gamma": "2.0"}
    listed = '[project]\nname = "a"\ndependencies = ["gamma"]\n[[tool.uv.index]]\nurl = "{}/cu126"'
    project.write({"pyproject.toml": listed.format("URL/whl")})
    assert project.pins("pyproject.toml") == {"gamma": "1.5+cu126"}


def test_pytorchs_index_is_replaced_by_the_sites_mirror(project):
    default = type(project.request("x").site.network)().pytorch_url
    project.network["pytorch_index"] = f"{project.url}/whl"
    project.write({"requirements.txt": f"--index-url {default}/cu126\ngamma"})
    assert project.pins("requirements.txt") == {"gamma": "1.5+cu126"}


@pytest.mark.parametrize(
    ("files", "keys", "python"),
    [
        ({"requirements.txt": "alpha"}, {}, "3.13.1"),
        ({"requirements.txt": "binary"}, {}, "3.12.9"),
        ({"requirements.txt": "either"}, {}, "3.11.9"),
        ({"requirements.txt": "alpha", ".python-version": "3.10.2\n"}, {}, "3.10.9"),
        ({"requirements.txt": "either", ".python-version": "3.10"}, {"python": "3.12"}, "3.12.9"),
        ({"pyproject.toml": '[project]\nname = "a"\nrequires-python = "<3.12"'}, {}, "3.11.9"),
        ({"env.yml": "dependencies: [lib]"}, {"python": "3.10"}, "3.10.9"),
    ],
)
def test_python_is_the_newest_allowed_that_has_wheels(project, files, keys, python):
    project.write(files)
    assert project.lock(next(iter(files)), **keys).python == python


def test_python_stays_until_a_package_lacks_wheels_for_it(project):
    project.write({"requirements.txt": "binary"})
    earlier = project.lock("requirements.txt")
    project.write({"requirements.txt": "alpha"})
    assert project.lock("requirements.txt", earlier).python == "3.12.9"
    project.write({"requirements.txt": "either"})
    assert project.lock("requirements.txt", earlier).python == "3.11.9"


def test_hashes_in_requirements_are_enforced(project, packages):
    wheel = next((packages[0] / "simple/alpha").glob("*1.0*.whl")).read_bytes()
    for algorithm in ("sha256", "sha512"):
        digest = hashlib.new(algorithm, wheel).hexdigest()
        lines = f"--require-hashes\nalpha==1.0 \\\n  --hash={algorithm}:{digest}  # via x\n"
        project.write({"requirements.txt": lines})
        assert project.pins("requirements.txt", python="3.11") == {"alpha": "1.0"}
    project.write({"requirements.txt": lines.replace("1.0", "2.0")})
    assert "no file of alpha 2.0" in project.error("requirements.txt", python="3.11")


TRAP = "open({mark!r}, 'w')\nraise SystemExit(1)\n"
TRAPPED = """
    [project]
    name = "{}"
    dynamic = ["version", "dependencies"]
    [tool.setuptools.dynamic]
    dependencies = {{file = "needs.txt"}}
    [build-system]
    requires = []
    build-backend = "setup"
    backend-path = ["."]
"""


def test_reading_and_locking_a_project_runs_none_of_its_code(project):
    mark = project.top / "ran"
    trap = TRAP.format(mark=str(mark))
    project.write(
        {
            "pyproject.toml": TRAPPED.format("app") + '[tool.uv.sources]\nlib = {path = "lib"}',
            "needs.txt": "lib",
            "lib/pyproject.toml": TRAPPED.format("lib"),
            "lib/needs.txt": "alpha<2",
            "requirements.txt": "-e .[none]\n./lib ; python_version > '3'",
            "pixi.toml": '[workspace]\nchannels = ["conda-forge"]\n'
            '[pypi-dependencies]\napp = {path = ".", editable = true}',
            "uv.lock": 'version = 1\nrequires-python = ">=3.11"\n'
            '[[package]]\nname = "app"\nsource = {editable = "."}',
            "old.txt": "-e old",
            "archive.txt": "./packed-1.tar.gz",
            ".venv/pyvenv.cfg": "home = /usr/bin",
            ".venv/bin/python": f"#!/bin/sh\ntouch {mark}",
            ".venv/bin/python3": f"#!/bin/sh\ntouch {mark}",
        }
        | {f"{folder}/setup.py": trap for folder in (".", "lib", "old")}
    )
    for python in project.folder.glob(".venv/bin/*"):
        python.chmod(0o755)
    packed = {"pyproject.toml": TRAPPED.format("packed"), "setup.py": trap}
    make_sdist(project.folder, "packed", "1", packed)
    for file in ("pyproject.toml", "requirements.txt", "pixi.toml"):
        lock = project.lock(file, python="3.11")
        assert [source.name for source in lock.sources] == ["lib", "app"]
        assert lock.version_of("alpha") == "1.0"
    assert project.pins("uv.lock") == {"app": None}
    assert "only running its code would tell" in project.error("old.txt")
    assert "disabled" in project.error("archive.txt", python="3.11")
    assert "would run it" in project.error("setup.py")
    assert not mark.exists()
    project.write({"env.yml": "dependencies: [pip: [./lib]]"})
    project.error("env.yml")
    assert mark.exists(), "the trap works: an environment.yml's folders are left to uv, as ever"


def test_the_project_itself_can_be_left_out(project):
    project.write({"pyproject.toml": MEMBER, "requirements.txt": "-e ."})
    for file in ("pyproject.toml", "requirements.txt"):
        assert project.pins(file, install_project=False) == {"wheel": "1.0"}


def test_ignored_files_and_envs_are_no_part_of_a_project(project):
    project.write({"pyproject.toml": MEMBER, ".gitignore": "data/\n*.log\n"})
    request = project.request("pyproject.toml")
    [source] = project.lock("pyproject.toml").sources

    def key():
        return PipFiles(request, "3.11").source_artifact(source).key

    before = key()
    project.write(dict.fromkeys(["data/big", "a/job.log", ".pixi/x", "env/pyvenv.cfg"], ""))
    assert key() == before
    project.write({"member.py": ""})
    assert key() != before
    os.truncate(project.folder / "member.py", 2 << 30)
    with pytest.raises(InputError, match=r"over 1 GiB, such as .*member\.py"):
        key()


def test_a_git_source_is_pinned_to_the_commit_that_uv_takes(project):
    project.write({"repo/inner/pyproject.toml": MEMBER})
    git = ["git", "-C", project.folder / "repo", "-c", "user.name=a", "-c", "user.email=a@b"]
    for command in ("init -q", "add .", "commit -qm a", "tag v1", "commit -qm b --allow-empty"):
        subprocess.run([*git, *command.split()], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "v1"], text=True).strip()
    source = f'{{git = "file://{project.folder}/repo", tag = "v1", subdirectory = "inner"}}'
    project.write({"pyproject.toml": PYPROJECT.replace("{workspace = true}", source)})
    uv(project.folder, "lock")
    for file in ("pyproject.toml", "uv.lock"):
        [pinned] = project.lock(file, python="3.11").sources
        assert (pinned.commit, pinned.subdirectory) == (commit, "inner")
