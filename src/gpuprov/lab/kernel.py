"""Faults in what the kernel answers: node/lab/kernel.c stands in for filesystems and cgroups."""

import errno
from collections.abc import Sequence
from pathlib import Path

from gpuprov.errors import GpuprovError
from gpuprov.lab.compiler import shared_library
from gpuprov.lab.devices import Faults
from gpuprov.lab.folder import COMMON, Folder, remove, write

KINDS = frozenset({"no-flock", "no-hard-links", "no-inode-count", "constrain-devices"})


def install_kernel(folder: Folder, node: str, affected: Sequence[str], faults: Faults) -> None:
    """Programs that start from now on see the faults, in the `affected` folders."""
    disk = folder.disk(node)
    if KINDS.isdisjoint(faults):
        remove(disk / "etc/ld.so.preload")
        return
    library = _library(folder)
    settings = (
        _error_number(faults.get("no-flock", "0")),
        _error_number(faults.get("no-hard-links", "0")),
        int("no-inode-count" in faults),
        faults.get("no-inode-count", 0),
        int("constrain-devices" in faults),
        ":".join(f"{path}/" for path in affected),
    )
    write(disk / "var/lib/kernel-stand-in", " ".join(map(str, settings)) + "\n")
    write(disk / "etc/ld.so.preload", f"{COMMON}/{library.relative_to(folder.common)}\n")


def _library(folder: Folder) -> Path:
    if library := shared_library("kernel", folder.common / "lib"):
        return library
    raise GpuprovError("this fault needs a C compiler on this machine, as cc")


def _error_number(text: str) -> int:
    return int(text) if text.isdecimal() else int(getattr(errno, text))
