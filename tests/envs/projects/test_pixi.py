"""pixi's manifests and locks, against what the real pixi makes of them."""

import json

import pytest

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
    env = {MODE = "fast", DATA = "$HOME/data", LD_LIBRARY_PATH = "$CONDA_PREFIX/lib:$LD_LIBRARY_PATH"}
    [feature.gpu.dependencies]
    extra = "1.*"
    [feature.gpu.pypi-dependencies]
    gamma = {version = "*", index = "URL/whl/cu126"}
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


def test_activation_is_kept_as_far_as_it_needs_no_shell(project):
    project.write({"pixi.toml": MANIFEST})
    spec = project.request("pixi.toml").spec
    assert spec.variables == {"MODE": "fast", "LD_LIBRARY_PATH": "${CONDA_PREFIX}/lib"}
    assert [note.split()[1] for note in spec.notes] == ["DATA", "setup.sh"]
