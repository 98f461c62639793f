"""The order in which micromamba links ncurses' files. Nothing else in their list may change."""

import json
import subprocess

import pytest

from gpuprov import node

PATHS = [
    {"_path": "alias", "path_type": "softlink", "sha256": "b"},
    {"_path": "alone", "path_type": "hardlink", "sha256": "c"},
    {"_path": "another alias", "path_type": "softlink", "sha256": "b"},
    {"_path": "dangling", "path_type": "softlink"},
    {"_path": "rare {},", "path_type": "hardlink", "sha256": "a"},
    {"_path": "rare alias", "path_type": "softlink", "sha256": "a"},
    {"_path": "usual", "file_mode": "binary", "path_type": "hardlink", "sha256": "b"},
]


@pytest.mark.parametrize(
    ("indent", "order"), [(2, [6, 4, 0, 1, 2, 3, 5]), (4, range(7)), (None, range(7))]
)
def test_targets_come_first_or_else_nothing_moves(indent, order):
    script = node.script("install/mamba.sh", root="/none") + "\ntargets_first"
    listed = json.dumps({"paths": PATHS, "paths_version": 1}, indent=indent)
    said = subprocess.check_output(["sh", "-c", script], input=listed, text=True)
    assert json.loads(said) == {"paths": [PATHS[i] for i in order], "paths_version": 1}
