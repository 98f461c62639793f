import pytest

from gpuprov.envs.projects import read_spec
from gpuprov.errors import InputError
from gpuprov.site.envs import Env

APP = '[project]\nname = "a"\n'
NEEDS_B = APP + 'dependencies = ["b"]\n[tool.uv.sources]\n'
PIXI = '[workspace]\nchannels = ["conda-forge"]\nplatforms = ["linux-64"]\n'
EXPLICIT = "@EXPLICIT\nfile:///c/linux-64/python-3.11.9-0.conda\n"
CASES = [
    ("pyproject.toml", APP + "version = 1.2.3", {}, "pyproject.toml:3: not valid TOML"),
    ("pyproject.toml", APP + 'dependencies = "b"', {}, "dependencies: expected a list"),
    ("pyproject.toml", APP + 'dependencies = ["b=1"]', {}, "'b=1' is not a pip requirement"),
    ("pyproject.toml", APP + 'dynamic = ["dependencies"]', {}, "only running its code"),
    ("pyproject.toml", APP + 'requires-python = "^3.9"', {}, "not a range of Python versions"),
    ("pyproject.toml", APP + 'requires-python = ">=3.12"', {"python": "3.9"}, "no Python 3 suits"),
    ("pyproject.toml", APP, {"extras": "gpu"}, 'there is no extra "gpu". It has none.'),
    ("pyproject.toml", APP + "[dependency-groups]\ntest = []", {"groups": "tests"}, '"test"?'),
    ("pyproject.toml", '[dependency-groups]\ndev = [{include-group = "dev"}]', {}, "Cyclic"),
    ("pyproject.toml", '[tool.poetry]\nname = "a"', {}, "it has no [project] table"),
    ("pyproject.toml", NEEDS_B + 'b = {index = "x"}', {}, 'no [[tool.uv.index]] is named "x"'),
    ("pyproject.toml", NEEDS_B + 'b = {path = "x"}', {}, "there is no file or folder"),
    ("pyproject.toml", APP, {"environment": "gpu"}, '"environment" does not apply'),
    ("requirements.txt", "a\nb=1", {}, "requirements.txt:2: 'b=1' is not a pip requirement"),
    ("requirements.txt", "a", {"extras": "gpu"}, '"extras" does not apply'),
    ("requirements.txt", "", {}, "it lists no packages"),
    ("uv.lock", "version = 99", {}, "uv.lock: "),
    ("uv.lock", "<<<<<<< HEAD", {}, "uv.lock:1: not valid TOML"),
    ("pylock.toml", 'lock-version = "2.0"\ncreated-by = "x"', {}, "2.0 is not supported"),
    ("pixi.toml", "[dependencies]", {}, '"workspace" is missing'),
    ("pixi.toml", PIXI.replace("linux", "osx"), {}, "is not for linux-64"),
    ("pixi.toml", PIXI + '[dependencies]\na = ">>1"', {}, "is not a conda package spec"),
    ("pixi.toml", PIXI + '[dependencies]\na = {path = "."}', {}, "only from channels"),
    ("pixi.toml", PIXI + '[environments]\na = ["b"]', {"environment": "a"}, 'no feature "b"'),
    ("pixi.lock", "version: 99", {}, "not a valid pixi.lock"),
    ("pixi.lock", "", {}, "not a valid pixi.lock"),
    ("spec.txt", EXPLICIT + "numpy=1", {}, "spec.txt:3: 'numpy=1' is not the URL"),
    ("spec.txt", EXPLICIT + "file:///c/osx-64/a-1-0.conda", {}, "is for osx-64"),
    ("spec.txt", EXPLICIT.replace("python", "gromacs"), {}, "it has no python"),
    ("spec.txt", EXPLICIT, {"python": "3.11"}, "It leaves no choice."),
    ("poetry.lock", "", {}, "Export a requirements.txt"),
]


@pytest.mark.parametrize(("name", "text", "keys", "said"), CASES, ids=[c[-1] for c in CASES])
def test_the_place_and_the_cause_are_named(tmp_path, name, text, keys, said):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError) as caught:
        read_spec(Env(file=tmp_path / name, **keys))
    assert str(caught.value).startswith(str(tmp_path / name))
    assert said in str(caught.value)


@pytest.mark.parametrize("name", ["env.txt", "conda.lock", "env"])
def test_an_environment_file_may_still_have_any_name(tmp_path, name):
    (tmp_path / name).write_text("dependencies:\n- numpy")
    assert read_spec(Env(file=tmp_path / name)).conda == ("numpy",)
