"""The lab's folder, which holds all that the lab writes."""

import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuprov.errors import InputError

COMMON = "/.lab"
"""Where every node sees `Folder.common`."""


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path = path.resolve()
        # OpenSSH and paramiko disagree on how to quote a path in ssh config.
        if not re.fullmatch(r"[\w./@+=-]+", str(path)):
            raise self._refusal("ssh config cannot name this folder")
        self.common = path / "common"
        self.logs = self.common / "log"
        self.repositories = self.common / "repositories"
        self.shared = path / "shared"
        self.home = path / "home"
        self.ssh_config = self.home / ".ssh" / "config"
        self.key = self.home / ".ssh" / "id_ed25519"
        self.bin = path / "bin"
        self.overlay = path / "overlay.yaml"
        self.locks = path / "locks"
        self.plan = path / "plan.json"
        self.faults = path / "faults"
        self.tools = Path(os.environ.get("GPUPROV_LAB_TOOLS") or path / "tools").resolve()

    def disk(self, node: str) -> Path:
        return self.path / "nodes" / node

    def claim(self) -> None:
        """Create the folder, private to this user. Refuses one that holds anything but a lab."""
        marker = self.path / ".gpuprov-lab"
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if any(self.path.iterdir()) and not marker.exists():
                raise self._refusal("holds files, and is no lab")
            marker.touch()
            self.path.chmod(0o700)
        except OSError as error:
            raise self._refusal(error.strerror) from None

    def wipe(self) -> None:
        """Erase the disks, logs and locks. Downloads and keys stay."""
        for part in (self.path / "nodes", self.shared, self.logs, self.locks, self.repositories):
            remove(part)

    def _refusal(self, reason: str | None) -> InputError:
        return InputError(f"{self.path}: {reason}. Pick another with --dir.")


def write(path: Path, text: str, mode: int | None = None) -> None:
    """Replace a file, never writing through a link to another. A script is made executable."""
    mode = mode or (0o755 if text.startswith("#!") else 0o644)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(text.encode())


def link(path: Path, target: str | Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:  # A sealed env has read-only folders.
        unseal = ["-type", "d", "-exec", "chmod", "u+rwx", "{}", ";"]
        subprocess.run(["find", path, "!", "-perm", "-700", *unseal], check=False)
        shutil.rmtree(path)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes out of a block of work."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def usual_umask() -> Iterator[None]:
    """The lab's users must be able to read what it writes, whatever the caller's umask."""
    before = os.umask(0o022)
    try:
        yield
    finally:
        os.umask(before)
