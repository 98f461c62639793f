"""The real uv and pixi, kept from this machine's settings and from all but the package indexes."""

import os
import subprocess
import sys

from uv import find_uv_bin

from tests.toolchains import CACHE, conda_prefix

PIXI_WORKSPACE = """
[workspace]
channels = ["conda-forge"]
platforms = ["linux-64"]
conda-pypi-map = {conda-forge = "map.json"}
"""
"""Without a map of its own, pixi would fetch one."""


def uv(folder, *arguments, python=sys.executable):
    env = {"UV_PYTHON": str(python), "UV_PYTHON_DOWNLOADS": "never", "UV_SYSTEM_CERTS": "1"}
    return _run([find_uv_bin(), *arguments], folder, env | {"UV_NO_CACHE": "1"})


def pixi(folder, *arguments, cache=CACHE / "pixi"):
    (folder / "map.json").write_text("{}")
    env = {"PIXI_CACHE_DIR": str(cache), "PIXI_HOME": str(folder / ".pixi" / "home")}
    return _run([conda_prefix("pixi") / "bin" / "pixi", *arguments], folder, env)


def _run(command, folder, env):
    done = subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
