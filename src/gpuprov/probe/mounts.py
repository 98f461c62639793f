"""Mounted filesystems, from the kernel's list. None is accessed, so a stale one cannot hang."""

import re
from dataclasses import dataclass

from gpuprov.probe.frame import Reading, Section
from gpuprov.site.filesystems import NETWORK_TYPES

MOUNTS = Section("mounts", "exec cat /proc/self/mounts")


@dataclass(frozen=True)
class Mount:
    source: str
    type: str
    options: tuple[str, ...]
    network: bool


def parse_mounts(reading: Reading) -> dict[str, Mount] | None:
    """By mount point, where the last mount hides those under it. None if they were not read."""
    if reading.status != "ok":
        return None
    rows = (line.split(" ") for line in reading.text.split("\n"))
    return {
        _unescaped(path): Mount(
            _unescaped(source), kind, tuple(options.split(",")), kind in NETWORK_TYPES
        )
        for source, path, kind, options in (row[:4] for row in rows if len(row) == 6)
    }


def _unescaped(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field)
