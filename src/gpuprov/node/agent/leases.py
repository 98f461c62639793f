"""Making a generation record its use, and reading who has used it."""

import os
import pwd
import stat
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpuprov import node

_MODE = 0o1777
_IMPORT = "import _gpuprov_lease\n"


@dataclass(frozen=True)
class Lease:
    uid: int
    user: str
    renewed: float


def install_hook(site_packages: Path, folder: Path) -> None:
    """A venv that is made from this Python reads no .pth file of ours, but does run the other."""
    stdlib, program = site_packages.parent, node.source("lease.py")
    (stdlib / "_gpuprov_lease.py").write_text(f"{program}\n\nrenew({str(folder)!r})\n")
    (site_packages / "gpuprov-lease.pth").write_text(_IMPORT)
    if not (stdlib / "sitecustomize.py").exists():
        (stdlib / "sitecustomize.py").write_text(node.source("agent/sitecustomize.py.txt"))


def open_to_users(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(_MODE)
    with suppress(PermissionError):  # another admin's
        folder.parent.chmod(folder.parent.stat().st_mode | 0o055)


def read_leases(folder: Path) -> list[Lease] | None:
    """Each user's latest, the newest first. None where users cannot leave any."""
    if not (folder.is_dir() and folder.stat().st_mode & stat.S_IWOTH):
        return None
    if not folder.parent.stat().st_mode & stat.S_IXOTH:
        return None
    latest: dict[int, float] = {}
    names = set[str]()
    # A lease that vanishes has just been replaced by another.
    while unread := set(os.listdir(folder)) - names:
        names |= unread
        for name in unread:
            with suppress(FileNotFoundError):
                status = (folder / name).lstat()
                latest[status.st_uid] = max(status.st_mtime, latest.get(status.st_uid, 0))
    leases = [Lease(uid, _user(uid), renewed) for uid, renewed in latest.items()]
    return sorted(leases, key=lambda lease: -lease.renewed)


def _user(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid {uid}"
