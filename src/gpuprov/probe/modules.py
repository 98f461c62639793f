"""The module system: Lmod, or Tcl Modules."""

import re
import shlex
from dataclasses import dataclass
from typing import Literal

from gpuprov import node
from gpuprov.probe.frame import Reading, Section, Status
from gpuprov.probe.parts import Parts, search

_IN_BASH = node.script("modules.sh", "sections/parts.sh", "sections/modules.sh")
MODULES = Section("modules", f"exec bash -c {shlex.quote(_IN_BASH)}")


@dataclass(frozen=True)
class Modules:
    status: Status
    system: Literal["lmod", "tcl"] | None = None
    version: str | None = None
    path: tuple[str, ...] = ()
    loaded: tuple[str, ...] = ()
    """What a login loads by default."""
    available: tuple[str, ...] = ()


def parse_modules(reading: Reading) -> Modules:
    parts = Parts(reading)
    if "version" not in parts:
        return Modules("error" if reading.status == "ok" else reading.status)
    return Modules(
        reading.status,
        system="lmod" if "Lua" in parts["version"] else "tcl",
        version=search(r"(?:Version |Release |^VERSION=)(\d[\d.]*)", parts["version"]),
        path=tuple(filter(None, parts["path"].split(":"))),
        loaded=tuple(filter(None, parts["default"].split(":"))),
        available=parse_available(parts["available"]),
    )


def parse_available(listing: str) -> tuple[str, ...]:
    """The modules in `module -t avail`, without its folders, aliases and hidden modules."""
    entries = (
        re.fullmatch(r"([^\s(]*[^\s(:/])(\([^@)]*\))?( <[^H>]*>)?", line.strip())
        for line in listing.splitlines()
    )
    return tuple(dict.fromkeys(entry[1] for entry in entries if entry))
