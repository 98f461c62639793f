"""Compilers and large packages for tests, fetched once into the checkout's .cache."""

import hashlib
import io
import shutil
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path
from urllib.request import urlopen

import pytest
from uv import find_uv_bin

CACHE = Path(__file__).parent.parent / ".cache" / "toolchains"

# In a process of its own, as gevent may have patched this one.
_INSTALL = """
import asyncio, sys
import rattler

async def install(prefix, cache, *specs):
    gateway = rattler.Gateway(cache_dir=f"{cache}/repodata", client=rattler.Client.default_client())
    records = await rattler.solve(
        ["conda-forge"], specs, gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, cache_dir=f"{cache}/packages", show_progress=False)

asyncio.run(install(*sys.argv[1:]))
"""


def conda_prefix(*specs):
    """An env with these packages from conda-forge."""
    return _once(specs, lambda folder: _python("-c", _INSTALL, folder, CACHE, *specs))


def pip_folder(requirement):
    """A folder for PYTHONPATH, with this package and its dependencies."""
    return _once(
        ["pip", sys.version, requirement],
        lambda folder: _python(
            "-m", "pip", "install", "-q", "--no-compile", "-t", folder, requirement
        ),
    )


def wheel(requirement):
    folder = _once(
        ["wheel", requirement],
        lambda folder: _python(
            "-m", "pip", "download", "-q", "--no-deps", "-d", folder, requirement
        ),
    )
    return next(folder.glob("*.whl"))


def sdist(name, version, sha256):
    """A release's source folder. uv finds the archive, since pip would run its build backend."""

    def unpack(folder):
        compile_ = ["pip", "compile", "-", "--no-deps", "--format=pylock.toml", "--system-certs"]
        command = [find_uv_bin(), *compile_, "--python", sys.executable, "--no-cache"]
        lock = subprocess.check_output(command, input=f"{name}=={version}", text=True)
        with urlopen(tomllib.loads(lock)["packages"][0]["sdist"]["url"]) as response:
            archive = response.read()
        assert hashlib.sha256(archive).hexdigest() == sha256
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(folder, filter="data")

    return next(_once(["sdist", sha256], unpack).glob(f"*-{version}"))


def cuda_tool(name):
    """nvcc, ptxas or cuobjdump: the one on PATH, or else conda-forge's."""
    if found := shutil.which(name):
        return Path(found)
    compiler = ("cuda-nvcc-tools 12.9.*", "cuda-nvcc-impl", "cuda-cudart-dev")
    specs = ("cuda-cuobjdump 12.9.*",) if name == "cuobjdump" else compiler
    return conda_prefix(*specs) / "bin" / name


@pytest.fixture(scope="session")
def nvcc():
    return cuda_tool("nvcc")


@pytest.fixture(scope="session")
def cuobjdump():
    return cuda_tool("cuobjdump")


def _once(key, fill):
    folder = CACHE / hashlib.sha256(repr(list(key)).encode()).hexdigest()[:12]
    done = folder / ".complete"
    if not done.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        fill(folder)
        done.touch()
    return folder


def _python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True)
