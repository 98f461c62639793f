"""From a clean clone, a wheel and a git URL, each on this machine under a temporary folder."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from gpuprov.lab.folder import remove
from tests.conftest import CHECKOUT

pytestmark = pytest.mark.slow

NOBODY = 65534


@pytest.fixture
def folder():
    """Not pytest's own, which other users cannot enter."""
    path = Path(tempfile.mkdtemp())
    path.chmod(0o755)
    for name in ("home", "tmp"):
        (path / name).mkdir()
    yield path
    remove(path)


def run(folder, *command, cwd=None):
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith(("GPUPROV", "XDG", "MAKE"))
    }
    env = inherited | {"HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp")}
    done = subprocess.run(command, cwd=cwd or folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_make_demo_without_root_writes_only_in_the_clone(folder):
    run(folder, "git", "clone", CHECKOUT, "clone")
    as_user, python = [], sys.executable
    if os.geteuid() == 0:
        run(folder, "chown", "-R", f"{NOBODY}:{NOBODY}", ".")
        as_user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        python = shutil.which("python3", path="/usr/bin") or python
    output = run(folder, *as_user, "make", "demo", f"PYTHON={python}", cwd=folder / "clone")
    assert f"{folder}/clone/.demo/generations/demo_local/1/bin/python 3.12" in output
    assert not [*(folder / "home").iterdir(), *(folder / "tmp").iterdir()]
    assert not run(folder, *as_user, "git", "status", "--short", cwd=folder / "clone")


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_main_job_outside_the_checkout(folder, origin):
    run(folder, sys.executable, "-m", "venv", "venv")
    pip, package = folder / "venv/bin/pip", f"git+{CHECKOUT.as_uri()}"
    if origin == "wheel":
        run(folder, pip, "wheel", "--no-deps", CHECKOUT)
        [package] = folder.glob("gpuprov-*.whl")
    run(folder, pip, "install", package)
    run(folder, "venv/bin/gpuprov", "init", "site")
    deploy = [folder / "venv/bin/pyinfra", "-y", "inventories/local.py", "deploys/gpu_env.py"]
    run(folder, *deploy, cwd=folder / "site")
    script = "source site/.demo/bin/activate_gpu_env; python -c 'import numpy; print(numpy.e)'"
    assert run(folder, "bash", "-euc", script).startswith("2.718")
