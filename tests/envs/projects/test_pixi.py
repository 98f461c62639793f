"""pixi's manifests and locks, against what the real pixi makes of them."""

import json

import pytest

from tests.packages import make_wheel
from tests.project_tools import pixi

MANIFEST = """
    [workspace]
    channels = ["URL/conda-forge"]
    platforms = ["linux-64"]
    conda-pypi-map = {"URL/conda-forge" = "map.json"}
    [pypi-options]
    index-url = "URL/simple"
    [dependencies]
    python = "3.12.*"
    tool = ">=2"
    [target.linux-64.dependencies]
    tool = {version = "<2", build = "0"}
    [target.osx.dependencies]
    absent = "*"
    [constraints]
    lib = "<2"
    [pypi-dependencies]
    top = {version = "*", extras = ["more"]}
    [activation]
    scripts = ["setup.sh"]
    [activation.env]
    MODE = "fast"
    DATA = "$HOME/data"
    LD_LIBRARY_PATH = "$CONDA_PREFIX/lib:$LD_LIBRARY_PATH"
    [feature.gpu.dependencies]
    extra = "1.*"
    [feature.gpu.pypi-dependencies]
    gamma = {version = "*", index = "URL/whl/cu126"}
    alpha = {path = "alpha-1.5-py3-none-any.whl"}
    [feature.bare.dependencies]
    python = "3.10.*"
    [environments]
    gpu = ["gpu"]
    bare = {features = ["bare"], no-default-feature = true}
"""
PYPROJECT = """
    [project]
    name = "app"
    requires-python = "==3.11.*"
    dependencies = ["top"]
    [project.optional-dependencies]
    gpu = ["gamma<2"]
    [dependency-groups]
    test = ["checker"]
    [tool.pixi.workspace]
    channels = ["URL/conda-forge"]
    platforms = ["linux-64"]
    conda-pypi-map = {"URL/conda-forge" = "map.json"}
    [tool.pixi.pypi-options]
    index-url = "URL/simple"
    [tool.pixi.dependencies]
    tool = "*"
    [tool.pixi.environments]
    gpu = ["gpu", "test"]
"""


@pytest.mark.parametrize(
    ("file", "text", "environments"),
    [
        ("pixi.toml", MANIFEST, ["default", "gpu", "bare"]),
        ("pyproject.toml", PYPROJECT, ["default", "gpu"]),
    ],
    ids=["pixi.toml", "pyproject.toml"],
)
def test_it_gets_the_versions_that_pixi_does(project, file, text, environments):
    project.write({file: text})
    make_wheel(project.folder, "alpha", "1.5")
    pixi(project.folder, "lock", cache=project.top / "pixi")
    for name in environments:
        listing = pixi(project.folder, "list", "--frozen", "--json", "--environment", name)
        wanted = {each["name"]: each["version"] for each in json.loads(listing)}
        locked, solved = (project.lock(each, environment=name) for each in ("pixi.lock", file))
        assert {p.name: p.version for p in locked.packages} == wanted
        assert {p.name: p.version for p in solved.packages} == wanted | {"pip": "25.0"}
        assert {p.sha256 for p in locked.packages} < {p.sha256 for p in solved.packages}
    assert {*project.request("pixi.lock").spec.names} - {"python"} == {"tool", "top"}
    assert 'no environment "gpus". Did you mean "gpu"?' in project.error(
        "pixi.lock", environment="gpus"
    )


def test_one_of_several_platforms_for_one_subdir_is_taken(project):
    """These came after the pixi on conda-forge, so the files follow its manual."""
    url = "URL/conda-forge/linux-64/python-{}-0_cpython.tar.bz2"
    cpu, cuda = url.format("3.10.9"), url.format("3.11.9")
    project.write(
        {
            "pixi.toml": """
                [workspace]
                channels = ["conda-forge"]
                platforms = [{name = "gpu", platform = "linux-64", cuda = "12"}, "linux-64"]
                [dependencies]
                python = "3.10.*"
                [target.gpu.dependencies]
                python = "3.11.*"
            """,
            "pixi.lock": f"""
                version: 7
                platforms:
                - {{name: linux-64}}
                - {{name: with-cuda, subdir: linux-64, virtual-packages: [__cuda=12]}}
                environments:
                  default:
                    channels: [url: "URL/conda-forge"]
                    packages: {{linux-64: [conda: "{cpu}"], with-cuda: [conda: "{cuda}"]}}
                packages: [conda: "{cpu}", conda: "{cuda}"]
            """,
        }
    )
    for file in ("pixi.toml", "pixi.lock"):
        assert project.lock(file).python == "3.11.9"
        assert '"platform" can choose linux-64' in project.request(file).spec.notes[0]
        assert project.lock(file, platform="linux-64").python == "3.10.9"


def test_activation_is_kept_as_far_as_it_needs_no_shell(project):
    project.write({"pixi.toml": MANIFEST})
    spec = project.request("pixi.toml").spec
    assert spec.variables == {"MODE": "fast", "LD_LIBRARY_PATH": "${CONDA_PREFIX}/lib"}
    assert [note.split()[1] for note in spec.notes] == ["DATA", "setup.sh"]
