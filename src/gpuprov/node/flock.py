"""Working where a filesystem has no flock, as Lustre without that option, or NFS without lockd."""

import fcntl
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path


def can_flock(folder: Path) -> bool:
    """Any error counts, since filesystems differ: ENOSYS, ENOLCK, 524."""
    with suppress(OSError), tempfile.TemporaryFile(dir=folder) as file:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return True
    return False


@cache
def lockable(folder: Path) -> Path:
    """For a program that locks its cache: this folder, or else one that goes with this process."""
    folder.mkdir(parents=True, exist_ok=True)
    return folder if can_flock(folder) else scratch(folder.name)


def scratch(name: str) -> Path:
    """A folder in which flock works, until this process ends."""
    folder = Path(_scratch().name, name)
    folder.mkdir(exist_ok=True)
    return folder


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    usual = Path(tempfile.gettempdir())  # Many sites point TMPDIR at Lustre.
    top = usual if can_flock(usual) else "/tmp"
    return tempfile.TemporaryDirectory(prefix="gpuprov-", dir=top, ignore_cleanup_errors=True)
