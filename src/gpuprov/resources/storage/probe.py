"""One filesystem: its mount, usage, work folders and quotas. A stale one delays only itself."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gpuprov import node
from gpuprov.probe.frame import Reading, Section
from gpuprov.probe.parts import Parts, first_line
from gpuprov.resources.privileges import privileged_probe
from gpuprov.resources.storage.quota_parser import Quota, parse_quotas

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Usage:
    size_kib: int
    used_kib: int
    available_kib: int
    files: int
    """0 where the filesystem has no fixed number of inodes, and then so is `used_files`."""
    used_files: int


@dataclass(frozen=True)
class Mounted:
    type: str | None
    """None where nothing is mounted, or it does not answer."""
    usage: Usage | None = None
    problem: str | None = None


NOT_MOUNTED = Mounted(None, problem="is not mounted")


def mount_section(path: str) -> Section:
    scripts = ("sections/parts.sh", HERE / "find_mount.sh", HERE / "probe_mount.sh")
    return Section(f"mount {path}", node.script(*scripts, mount=path), is_local=True)


def parse_mount(reading: Reading) -> Mounted:
    parts = Parts(reading)
    if reading.status == "timeout":
        return Mounted(None, problem="does not answer")
    if not parts["type"]:
        return NOT_MOUNTED
    if re.fullmatch(r"(-?[0-9]+ ){5}-?[0-9]+", parts["usage"]):
        block, size, free, available, files, free_files = map(int, parts["usage"].split())
        if not 0 <= free_files <= files:  # CephFS has -1 free, and its objects as the total.
            files = free_files = 0
        size, free, available = (blocks * block // 1024 for blocks in (size, free, available))
        return Mounted(
            parts["type"], Usage(size, size - free, available, files, files - free_files)
        )
    if "Permission denied" in parts["usage"]:
        return Mounted(parts["type"])
    return Mounted(None, problem=f"is broken: {parts['usage'].rpartition(': ')[2]}")


def storage_section(
    mount: str, folders: Iterable[str], subjects: Iterable[str], lustre: bool, sudo: bool
) -> Section:
    """`folders` are under the mount point. `subjects` are `u:NAME` and `g:NAME`."""
    scripts = ("sections/parts.sh", HERE / "find_mount.sh", HERE / "probe.sh")
    given = {"folders": " ".join(folders), "subjects": " ".join(subjects), "lustre": "y" * lustre}
    return Section(
        f"storage {mount}", privileged_probe(node.script(*scripts, mount=mount, **given), sudo)
    )


@dataclass(frozen=True)
class Folder:
    kind: str
    """folder, link, file, missing, or denied where this login cannot tell."""
    mode: int = 0
    group: str = ""
    lacks_acl: bool = False
    writable: bool = False


class FilesystemState:
    def __init__(self, reading: Reading) -> None:
        self._parts = Parts(reading)
        uid, _, self.login = self._parts["login"].partition(" ")
        self.as_root = uid == "0"

    def folder(self, path: str) -> Folder:
        match self._parts[f"folder {path}"].rpartition("\n")[2].split(" ", 4):
            case ["folder", mode, acl, access, group] if mode.isdecimal():
                return Folder("folder", int(mode, 8), group, acl == "no", access == "writable")
            case ["link" | "file" | "missing" as kind]:
                return Folder(kind)
        return Folder("denied")

    def knows(self, subject: str) -> bool:
        """Whether the node has such a user or group."""
        return self._parts[f"quota {subject}"] != "unknown"

    def quota(self, subject: str) -> Quota | str:
        """Or else why it cannot be read."""
        text = self._parts[f"quota {subject}"]
        return next(iter(parse_quotas(text)), None) or first_line(text) or "quotas are not on"
