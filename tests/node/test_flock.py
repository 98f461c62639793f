"""tests/integration/test_filesystems.py has the same with uv, rattler and conda."""

import fcntl
import os
import tempfile

import pytest

from gpuprov.node import flock, gpu_use


@pytest.fixture
def lustre(tmp_path, monkeypatch):
    """A folder in which flock fails, as it does on Cray's DVS."""
    folder, real = tmp_path / "lustre", fcntl.flock
    folder.mkdir()

    def refusing(file, how):
        number = file if isinstance(file, int) else file.fileno()
        if os.readlink(f"/proc/self/fd/{number}").startswith(str(folder)):
            raise OSError(524, "Unknown error 524")
        real(file, how)

    monkeypatch.setattr(fcntl, "flock", refusing)
    return folder


def test_a_cache_moves_only_if_it_cannot_be_locked(tmp_path, lustre, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(lustre))
    flock._scratch.cache_clear()
    assert flock.lockable(tmp_path / "uv") == tmp_path / "uv"
    assert not flock.lockable(lustre / "uv").is_relative_to(lustre)


def test_a_claim_holds_where_the_root_has_no_flock(tmp_path, lustre, monkeypatch):
    monkeypatch.setattr(gpu_use, "LOCAL_CLAIMS", tmp_path)
    held = gpu_use.claim_gpu(lustre, 0)
    assert gpu_use.claim_gpu(lustre, 0) is None
    os.close(held)
    os.close(gpu_use.claim_gpu(lustre, 0))
