"""Nodes as Slurm has them, from `scontrol show nodes`."""

import re
from dataclasses import dataclass

from gpuprov.probe.frame import Reading, Section
from gpuprov.probe.parts import number, search

# Before 21.08, a state's flags are marks after it, as in sinfo.
_MARKS = {
    "*": "NOT_RESPONDING",
    "~": "POWERED_DOWN",
    "#": "POWERING_UP",
    "%": "POWERING_DOWN",
    "$": "MAINTENANCE",
    "@": "REBOOT_REQUESTED",
}
_OFF = {"POWER", "POWERED_DOWN", "POWERING_DOWN", "POWERING_UP"}
_DOWN = {"DOWN", "NOT_RESPONDING", "FUTURE"}


@dataclass(frozen=True)
class Gres:
    name: str
    type: str | None
    count: int


@dataclass(frozen=True)
class SlurmNode:
    name: str
    state: tuple[str, ...] = ()
    """The state, then its flags: `("IDLE", "DRAIN")`."""
    reason: str | None = None
    partitions: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    gres: tuple[Gres, ...] = ()
    cpus: int | None = None
    memory_mib: int | None = None

    @property
    def is_down(self) -> bool:
        """A drained node is not down: it is up, and may be waiting to be mended."""
        return not _DOWN.isdisjoint(self.state)

    @property
    def is_powered_off(self) -> bool:
        """Also while it is on its way down or up."""
        return not _OFF.isdisjoint(self.state)

    @property
    def gpus(self) -> tuple[Gres, ...]:
        return tuple(gres for gres in self.gres if gres.name == "gpu")


def nodes_section(path: str | None = None) -> Section:
    """To be asked of one node. `path` is the folder of Slurm's commands."""
    return Section.from_file("slurm-nodes", path=path or "")


def parse_nodes(reading: Reading) -> dict[str, SlurmNode]:
    """By name. Empty unless the reading's status is `ok`."""
    records = re.split(r"(?m)^(?=NodeName=\S)", reading.text)[1:] if reading.status == "ok" else []
    return {node.name: node for node in map(_node, records)}


def parse_gres(text: str) -> tuple[Gres, ...]:
    """From `gpu:a100:4(S:0-1),shard:8`."""
    found = []
    for entry in filter(None, re.sub(r"\([^)]*\)", "", text).split(",")):
        name, *words = entry.replace(":no_consume", "").split(":")
        size = re.fullmatch(r"([0-9]{1,20})([KMGT]?)", words[-1]) if words else None
        count = int(size[1]) << 10 * " KMGT".index(size[2] or " ") if size else 1
        found.append(Gres(name, ":".join(words[:-1] if size else words) or None, count))
    return tuple(found)


def _node(record: str) -> SlurmNode:
    def word(key: str) -> str:
        return (search(rf"(?:^|\s){key}=(\S*)", record) or "").replace("(null)", "")

    def listed(key: str) -> tuple[str, ...]:
        return tuple(filter(None, word(key).split(",")))

    state = word("State")
    marks = (flag for mark, flag in _MARKS.items() if mark in state)
    reason = search(r"\sReason=(.*?)(?: \[\S+@[^\]]*\].*)?$", record)
    return SlurmNode(
        name=word("NodeName"),
        state=(*re.findall(r"[A-Z_]+", state), *marks),
        reason=reason.strip() if reason else None,
        partitions=listed("Partitions"),
        features=listed("AvailableFeatures"),
        gres=parse_gres(word("Gres")),
        cpus=number(word("CPUTot")),
        memory_mib=number(word("RealMemory")),
    )
