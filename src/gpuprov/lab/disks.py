"""Where the nodes' files lie on this machine."""

import posixpath
from dataclasses import dataclass
from pathlib import Path

from gpuprov.errors import InputError
from gpuprov.lab.accounts import Accounts, User
from gpuprov.lab.folder import COMMON, Folder
from gpuprov.lab.plan import Plan


def locate(folder: Folder, plan: Plan, path: str, node: str | None) -> Path:
    path = posixpath.normpath(posixpath.join("/", path))
    if f"{path}/".startswith("/etc/slurm/"):
        return folder.common / path.removeprefix("/etc/")
    if path.startswith(f"{COMMON}/"):
        return folder.common / path.removeprefix(f"{COMMON}/")
    if plan.is_shared(path):
        return folder.shared / path.lstrip("/")
    if node is None:
        raise InputError(f"{path} is not shared in this lab. Say which node's is meant.")
    return folder.disk(node) / path.lstrip("/")


@dataclass(frozen=True)
class Disks:
    folder: Folder
    plan: Plan
    accounts: Accounts

    def path(self, path: str, node: str | None = None) -> Path:
        return locate(self.folder, self.plan, path, node)

    def everywhere(self, path: str) -> set[Path]:
        """The one copy of a shared path, or each node's own."""
        return {self.path(path, node) for node in self.plan.nodes}

    def make(self, path: str, mode: int = 0o775, owner: User | None = None) -> None:
        """Make a folder for a user, or for the admins, unless it is there."""
        for copy in self.everywhere(path):
            if not copy.exists():
                copy.mkdir(parents=True)
                self.accounts.chown(copy, owner)
                copy.chmod(mode)
