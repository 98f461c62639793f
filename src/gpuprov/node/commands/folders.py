"""Folders that compute nodes cannot see."""

import os
import re
from pathlib import Path

from gpuprov.node.commands import RefusalError

_TEMPORARY = [Path(name) for name in ("/tmp", "/var/tmp", "/dev/shm", "/run/user")]
_LOCAL_TYPES = {"btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}


def refuse_if_temporary(path: Path, what: str, root: str) -> None:
    """Only these folders are certain: any other disk of this node may be exported."""
    path = path.resolve()
    top = next((folder for folder in _TEMPORARY if folder in path.parents), None)
    if top and top not in Path(root).resolve().parents and _local_mount(path):
        raise RefusalError(
            f"{what} {path} is in the {top} of {os.uname().nodename}, which other nodes cannot "
            "see. Use a shared folder, such as your home."
        )


def may_be_unshared(path: Path, root: str) -> bool:
    """Whether it is on a disk of this node's own, other than those that jobs need anyway."""
    return _local_mount(path) not in (None, _local_mount(Path(root)), _local_mount(Path.home()))


def _local_mount(path: Path) -> Path | None:
    path, table = path.resolve(), Path("/proc/self/mountinfo").read_text(errors="replace")
    types = {Path(m[1]): m[2] for m in re.finditer(r"(?m)^(?:\S+ ){4}(\S+) .* - (\S+)", table)}
    point = next((folder for folder in (path, *path.parents) if folder in types), None)
    return point if point and types[point] in _LOCAL_TYPES else None
