"""Nodes as scontrol and sinfo report them, and what their states mean."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from gpuprov.slurm.units import minutes

SINFO_FORMAT = "%N|%P|%c|%m|%l|%G|%t|%a|%f"
CLOUD_ADVICE = (
    "Before 23.02, Slurm hides cloud nodes that are powered down, unless slurm.conf has "
    "PrivateData=cloud."
)
UNKNOWN_NODE = f"Slurm lists no node of this name. {CLOUD_ADVICE}"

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
# How sinfo's short names of states begin. "dr" is drained or draining.
_TAKES_NO_JOBS = ("down", "dr", "fail", "inval")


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
    reserved_cpus: int = 0
    """Those that Slurm keeps for the system."""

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

    @property
    def gpu_count(self) -> int:
        return sum(gres.count for gres in self.gpus)


@dataclass(frozen=True)
class Slot:
    """A node, as one of its partitions offers it."""

    node: str
    partition: str
    cpus: int
    mebibytes: int
    max_minutes: float
    gpus: dict[str, int]
    """By type. Those without one are under an empty name."""
    takes_jobs: bool
    is_idle: bool = False
    features: tuple[str, ...] = ()
    is_default: bool = False

    def is_in(self, partitions: Collection[str]) -> bool:
        """An empty name is the default partition, and * is any."""
        return not {self.partition, "*", *([""] if self.is_default else [])}.isdisjoint(partitions)


def partitions_of(slots: Iterable[Slot]) -> list[str]:
    return list(dict.fromkeys(slot.partition for slot in slots))


def why_unavailable(node: SlurmNode | None, for_job: bool = True) -> str | None:
    """A job would wake a node that is powered off. A drained one still answers ssh."""
    if node is None:
        return UNKNOWN_NODE
    if node.is_powered_off or node.is_down:
        return f"Slurm reports it {'powered off' if node.is_powered_off else 'down'}"
    return "Slurm reports it drained" if for_job and "DRAIN" in node.state else None


def parse_scontrol(text: str) -> dict[str, SlurmNode]:
    """By name, from `scontrol show nodes`."""
    return {node.name: node for node in map(_node, re.split(r"(?m)^(?=NodeName=\S)", text)[1:])}


def parse_sinfo(listing: str, partitions: Collection[str], type_is_feature: bool) -> list[Slot]:
    """From SINFO_FORMAT, those that are in `partitions`."""
    slots = []
    for row in (line.split("|", 8) for line in listing.splitlines() if line.count("|") >= 8):
        node, marked, cpus, memory, limit, gres, state, availability, features = row
        partition = marked.removesuffix("*")
        gpus, featured = Counter[str](), re.findall(r"(?:^|,)gpu=([^,]+)", features) or [""]
        for gpu in (each for each in parse_gres(gres) if each.name == "gpu"):
            gpus[featured[0] if type_is_feature else gpu.type or ""] += gpu.count
        max_minutes = minutes(limit) if limit[:1].isdigit() else math.inf
        takes_jobs = availability == "up" and not state.startswith(_TAKES_NO_JOBS)
        sizes = int(cpus.rstrip("+")), int(memory.rstrip("+"))
        is_idle, names = takes_jobs and state.startswith("idle"), tuple(features.split(","))
        limits = *sizes, max_minutes, gpus
        slots.append(
            Slot(node, partition, *limits, takes_jobs, is_idle, names, marked != partition)
        )
    return [slot for slot in slots if slot.is_in(partitions)]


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
    # The first of each key counts, since a reason is free text.
    pairs = re.findall(r"(?:^|\s)(\w+)=(\S*)", record.replace("=(null)", "="), re.ASCII)
    values = defaultdict(str, reversed(pairs))

    def listed(key: str) -> tuple[str, ...]:
        return tuple(filter(None, values[key].split(",")))

    def number(key: str) -> int | None:
        return int(digits[0]) if (digits := re.match("[0-9]{1,20}", values[key])) else None

    marks = (flag for mark, flag in _MARKS.items() if mark in values["State"])
    reason = re.search(r"(?am)\sReason=(.*?)(?: \[\S+@[^\]]*\].*)?$", record)
    reserved = (number("CoreSpecCount") or 0) * (number("ThreadsPerCore") or 1)
    if effective := number("CPUEfctv"):  # from 22.05 on
        reserved = (number("CPUTot") or effective) - effective
    return SlurmNode(
        name=values["NodeName"],
        state=(*re.findall(r"[A-Z_]+", values["State"]), *marks),
        reason=reason[1].strip() if reason and reason[1] else None,
        partitions=listed("Partitions"),
        features=listed("AvailableFeatures"),
        gres=parse_gres(values["Gres"]),
        cpus=number("CPUTot"),
        memory_mib=number("RealMemory"),
        reserved_cpus=reserved,
    )
