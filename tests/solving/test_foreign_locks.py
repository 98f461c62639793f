"""Another tool's lock gets the same verdicts, and gpuprov moves none of its pins."""

import pytest

from tests.elf import extension
from tests.project_tools import uv

PYPROJECT = """
[project]
name = "app"
version = "1"
requires-python = ">=3.11"
dependencies = ["trainer"]
[tool.uv]
no-index = true
find-links = ["wheels"]
"""


@pytest.mark.parametrize("file", ["uv.lock", "pylock.toml"])
def test_the_pin_to_move_is_named_and_moving_it_cures_the_env(project, file):
    for version, gpu in {"1.1": "sm_70 sm_80", "1.2": "sm_80"}.items():
        project.wheel("kernels", version, {"kernels/_C.so": extension(gpu=gpu)})
    project.wheel("trainer", "1", requires=["kernels"])
    (project.folder / "pyproject.toml").write_text(PYPROJECT)
    uv(project.folder, "export", "--output-file=pylock.toml")
    project.classes(
        {"node": ("V100", "550.54.15"), "new": ("A100", "580.65.06")}, env={"file": file}
    )
    assert project.lock().returncode == 1
    assert project.pins["kernels"] == "1.2"
    assert project.check(name="new") == "works. kernels 1.2 has code for sm_80."
    said = project.check()
    assert said.startswith("fails. kernels 1.2 has no code for sm_70.")
    assert f"Move kernels 1.2, which {file} pins, and " in said
    assert "Use kernels==1.1." in said or file == "pylock.toml"  # which names no index to search

    uv(project.folder, "export", "--output-file=pylock.toml", "--upgrade-package=kernels==1.1")
    assert "is stale" in project.lock("--check").stdout
    assert project.lock().returncode == 0
    assert project.check() == "works. kernels 1.1 has code for sm_70."
