"""InfiniBand ports, as sysfs shows them to any user."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

from gpuprov.probe.frame import Reading, Section
from gpuprov.probe.parts import search

INFINIBAND = Section.from_file("infiniband", sysroot="")

_PORT = re.compile(r"^port\|([^|\n]+)\|(?:\d+: )?([^|\n]*)\|(?:\d+: )?([^|\n]*)\|(.*)$", re.M)
_COUNTER = re.compile(r"^counter\|([^|\n]+)\|(\w+)\|([0-9]{1,20})$", re.M)
_OWN_LINES = re.compile(r"^(?:counter|boot)\|.*\n?", re.M)


@dataclass(frozen=True)
class Port:
    name: str
    """The device and the port's number: `mlx5_0:1`."""
    state: str
    """`DOWN`, `INIT`, `ARMED` or `ACTIVE`. Empty, like the next two, if it could not be read."""
    physical_state: str
    """Such as `Polling` or `LinkUp`."""
    rate: str
    """`200 Gb/sec (4X HDR)`. That of a port which is down means nothing."""
    errors: Mapping[str, int]
    """By counter, for an active port. A card in a virtual machine may have none."""

    @property
    def is_active(self) -> bool:
        return self.state.startswith("ACTIVE")


@dataclass(frozen=True)
class Infiniband:
    ports: tuple[Port, ...]
    boot_id: str | None
    """The counters start again at each boot."""


def parse_infiniband(reading: Reading | None) -> Infiniband | None:
    """None where it was not read, as in an older snapshot."""
    if not reading or reading.status != "ok":
        return None
    errors: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for name, counter, count in _COUNTER.findall(reading.text):
        errors[name][counter] = int(count)
    ports = tuple(
        Port(name, state, physical, rate, errors[name])
        for name, state, physical, rate in _PORT.findall(reading.text)
    )
    return Infiniband(ports, search(r"^boot\|(.+)$", reading.text))


def without_counters(reading: Reading) -> Reading:
    """What like nodes have in common."""
    return replace(reading, text=_OWN_LINES.sub("", reading.text))
