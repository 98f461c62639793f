"""The filesystems that a site relies on, with their work folders and quotas."""

import posixpath
import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, NonNegativeInt, model_validator

from gpuprov.site.nodes import Nodes
from gpuprov.site.values import Line, Model, Name, NodePath, shaped

NETWORK_TYPES = {
    *("nfs", "nfs4", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb3", "panfs", "wekafs"),
    *("dvs", "fuse.glusterfs", "fuse.ceph-fuse", "fuse.sshfs"),
}

MountPoint = Annotated[
    NodePath, shaped(r"(/[\w.@+-]+)+", "a path of letters, digits and . _ @ + -")
]
Space = Annotated[str, shaped(r"(?i)0|\d{1,12} ?[KMGTP](i?B)?", "a size with its unit, as 20G")]


def kibibytes(space: str) -> int:
    number, unit = re.findall(r"(\d+) ?([KMGTP]?)", space.upper())[0]
    return int(number) << 10 * "KMGTP".index(unit or "K")


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


def _inside(path: str) -> str:
    path = posixpath.normpath(path)
    if not re.fullmatch(r"[\w.@+-]+(/[\w.@+-]+)*", path, re.ASCII) or ".." in path.split("/"):
        raise ValueError(f"{path!r} is not a folder relative to the mount point, such as data")
    return path


InnerFolder = Annotated[str, AfterValidator(_inside)]


class Limits(Model):
    """Zero is no limit."""

    space: Space = "0"
    files: NonNegativeInt = 0
    soft_space: Space = "0"
    soft_files: NonNegativeInt = 0

    @property
    def numbers(self) -> tuple[int, int, int, int]:
        """In setquota's order: soft and hard KiB, then soft and hard files."""
        return kibibytes(self.soft_space), kibibytes(self.space), self.soft_files, self.files

    @model_validator(mode="after")
    def _soft_comes_first(self) -> Self:
        soft_space, space, soft_files, files = self.numbers
        if 0 < space < soft_space or 0 < files < soft_files:
            raise ValueError("a soft limit is above its hard limit")
        return self


class Quotas(Model):
    each_user: Limits | None = None
    each_group: Limits | None = None
    users: dict[Name, Limits] = {}
    groups: dict[Name, Limits] = {}
    warn_at: int = Field(90, ge=1, le=100)
    """The percentage of a limit at which it counts as nearly full."""


class Server(Model):
    """The node whose own disk holds a network filesystem."""

    node: Name
    path: MountPoint | None = None
    """The exported folder. By default it has the clients' path."""
    mount: MountPoint | None = None
    """The mount point that holds that folder. By default the folder itself."""


class Filesystem(Model):
    type: Name
    check_type: bool = True
    purpose: Line | None = None
    nodes: Nodes | None = None
    """The nodes that must have it mounted. By default the login and compute nodes."""
    server: Server | None = None
    work: InnerFolder | None = None
    """The folder under the mount point that holds GROUP/MEMBER."""
    quotas: Quotas = Quotas()

    @property
    def is_shared(self) -> bool:
        return self.type in NETWORK_TYPES

    @model_validator(mode="after")
    def _can_be_managed(self) -> Self:
        quotas = self.quotas
        limited = quotas.each_user or quotas.each_group or quotas.users or quotas.groups
        if self.server and (not self.is_shared or self.type == "lustre"):
            raise ValueError(f'"server" is for NFS and its like. {self.type} needs none.')
        if limited and self.is_shared and not self.type.startswith(("lustre", "nfs")):
            raise ValueError(f"gpuprov knows no quotas on {self.type}. State them in its purpose.")
        return self
