"""Folders that compute nodes cannot see."""

import os
import re
from pathlib import Path

from gpuprov.node.commands import RefusalError

_TEMPORARY = [Path(name) for name in ("/tmp", "/var/tmp", "/dev/shm", "/run")]
_LOCAL_TYPES = {"btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}


def refuse_if_local(path: Path, what: str, root: str) -> None:
    """Only temporary folders are certain: any other disk of this node may be exported."""
    path = path.resolve()
    top = next((folder for folder in _TEMPORARY if folder in path.parents), None)
    if top is None or top in Path(root).resolve().parents:
        return
    table = Path("/proc/self/mountinfo").read_text(errors="replace")
    mounts = {Path(m[1]): m[2] for m in re.finditer(r"(?m)^(?:\S+ ){4}(\S+) .* - (\S+)", table)}
    point = next((folder for folder in (path, *path.parents) if folder in mounts), None)
    if point and mounts[point] in _LOCAL_TYPES:
        raise RefusalError(
            f"{what} {path} is in the {top} of {os.uname().nodename}, which other nodes cannot "
            "see. Use a shared folder, such as your home."
        )
