"""Whether a GPU is idle, and claiming one, where no scheduler does that. Runs under Python 3.8."""

from __future__ import annotations

import fcntl
import os
from pathlib import Path

CLAIMS = "cache/users"
"""Under the root. A claim concerns one node, so Lustre's localflock is enough."""
LOCAL_CLAIMS = Path("/tmp")
"""Where the root has no flock. Not TMPDIR, since all users must look in one place."""

# A desktop or the driver itself takes a little of each.
_IDLE_MEMORY_SHARE = 0.05
_IDLE_PERCENT = 10


def is_quiet(used: float, total: float, percent: float) -> bool:
    return used <= total * _IDLE_MEMORY_SHARE and percent <= _IDLE_PERCENT


def amd_is_quiet(device: Path) -> bool:
    """From its folder in sysfs. A GPU that cannot be read is not taken for idle."""
    names = "mem_info_vram_used", "mem_info_vram_total", "gpu_busy_percent"
    try:
        return is_quiet(*(int((device / name).read_text()) for name in names))
    except (OSError, ValueError):
        return False


def claim_gpu(folder: Path, index: int) -> int | None:
    """A locked descriptor, or None if it is taken. The claim lasts while that is open anywhere."""
    return claim(folder, f"gpu{index}", fcntl.LOCK_EX | fcntl.LOCK_NB)


def claim(folder: Path, name: str, how: int) -> int | None:
    path = folder / f".{os.uname().nodename}.{name}"
    umask = os.umask(0)
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
    except FileExistsError:  # in a sticky folder, O_CREAT is refused on another user's file
        descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW)
    finally:
        os.umask(umask)
    try:
        fcntl.flock(descriptor, how)
    except BlockingIOError:
        os.close(descriptor)
        return None
    except OSError:
        os.close(descriptor)
        if folder == LOCAL_CLAIMS:
            raise
        return claim(LOCAL_CLAIMS, name, how)
    return descriptor
