"""The controller is the login node. It gets a copy of this Python, as nodes see no home of ours."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

import gpuprov
from tests.integration.connecting import logins

pytestmark = pytest.mark.slow

SITE = """
    scheduler: {partition: gpu}
    login: {nodes: head}
    compute: {rome: {nodes: "gpu[1-2]"}}
"""
PYTHON = "PYTHONHOME=$PWD PYTHONPATH=$PWD/packages LD_LIBRARY_PATH=$PWD/lib ./python"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(SITE)
    folder = lab.path("/shared/controller")
    unneeded = shutil.ignore_patterns("test", "site-packages", "*.a", "mypy*", "*.pth")
    standard = Path(sysconfig.get_path("stdlib"))
    shutil.copytree(standard, folder / "lib" / standard.name, ignore=unneeded)
    for library in standard.parent.glob("libpython*.so*"):
        shutil.copy(library, folder / "lib")
    shutil.copy(os.path.realpath(sys.executable), folder / "python")
    shutil.copytree(sysconfig.get_path("purelib"), folder / "packages", ignore=unneeded)
    shutil.copytree(Path(gpuprov.__file__).parent, folder / "packages/gpuprov", dirs_exist_ok=True)
    shutil.copy(lab.inventory, folder)
    shutil.copytree(lab.folder, folder / "site")
    return lab


@pytest.mark.parametrize("via", ["openssh", "paramiko", "slurm"])
def test_a_deploy_reaches_every_node_without_logging_in_to_this_one(lab, via):
    overlay = lab.path("/shared/controller/overlay.yaml")
    overlay.write_text(f"connection: {{via: {via}, on_login: true, ssh_config: /.lab/ssh/config}}")
    head = lab.host("head")
    head.check_output("true")
    before = logins(lab, "head")
    done = head.run(
        f"cd /shared/controller && GPUPROV_OVERLAY=overlay.yaml {PYTHON} -m pyinfra -y "
        f"inventory.py exec -- 'echo $(hostname) $PWD >/tmp/{via}'"
    )
    assert done.rc == 0, done.stderr
    assert logins(lab, "head") == before
    for node in ("head", "gpu1", "gpu2"):
        assert lab.path(f"/tmp/{via}", node).read_text() == f"{node} /home/labadmin\n"
