import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from textwrap import dedent

import pytest
from hypothesis import HealthCheck, settings

from gpuprov.site import load_site
from tests.toolchains import cuobjdump, nvcc  # noqa: F401

CHECKOUT = Path(__file__).parent.parent

_MEMORY_DISK = "/dev/shm"
_MEMORY_NEEDED = 12 << 30

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=5000)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slurm", metavar="RELEASE", help="run labs on this Slurm, with accounting")


def pytest_configure():
    """Labs make and delete some 100,000 files each, which goes several times faster in memory."""
    with suppress(OSError):
        disk = os.statvfs(_MEMORY_DISK)
        if disk.f_bavail * disk.f_frsize > _MEMORY_NEEDED and not disk.f_flag & os.ST_NOEXEC:
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", _MEMORY_DISK)


@pytest.fixture(scope="session")
def captures():
    """Real tool output, which belongs to other people and so lives outside the checkout."""
    folder = CHECKOUT.parent / "shared" / "captures"
    if not folder.is_dir():
        pytest.skip("the public captures are not beside this checkout, in ../shared/captures")
    return folder


@pytest.fixture
def make_site(tmp_path):
    """Load a site from YAML text, after its schema, name and root, with any files beside it."""

    def make(text, files=None):
        for name, content in (files or {}).items():
            (tmp_path / name).write_text(dedent(content))
        path = tmp_path / "site.yaml"
        path.write_text("schema: 1\nname: test\nroot: /shared/gpuprov\n" + dedent(text))
        return load_site(path)

    return make


@pytest.fixture(scope="session")
def serve():
    """Serve a folder on loopback, and give its URL."""
    with ExitStack() as stack:

        def start(folder, login=None, self_signed=False):
            command = [
                sys.executable,
                CHECKOUT / "tests/file_server.py",
                folder,
                *filter(None, [login, self_signed and "--self-signed"]),
            ]
            server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            stack.enter_context(server)
            stack.callback(server.kill)
            return server.stdout.readline().decode().strip()

        yield start
