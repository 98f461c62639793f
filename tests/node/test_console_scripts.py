import subprocess
import sys
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

from gpuprov.node.agent.module_packages import console_script

MAIN = """
import multiprocessing

def main():
    worker = multiprocessing.get_context("spawn").Process(target=print, args=["worked"])
    worker.start()
    worker.join()
    return worker.exitcode
"""


@pytest.mark.parametrize("init", ["", "from trainer.main import main"])
def test_a_modules_command_can_spawn_workers(tmp_path, init):
    (tmp_path / "trainer").mkdir()
    (tmp_path / "trainer" / "__init__.py").write_text(init)
    (tmp_path / "trainer" / "main.py").write_text(MAIN)
    entry = EntryPoint("train", "trainer.main:main", "console_scripts")
    (tmp_path / "train").write_text(console_script(Path(sys.executable), entry))
    assert subprocess.check_output([sys.executable, tmp_path / "train"], text=True) == "worked\n"
