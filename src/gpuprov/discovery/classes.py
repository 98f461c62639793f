"""Sorting nodes into classes: those that a site has, or new ones."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from gpuprov.discovery.found import Found
from gpuprov.discovery.names import claim, cpu_word, gpu_word
from gpuprov.findings import Finding
from gpuprov.probe.slurm import SlurmNode
from gpuprov.resources.gpus.hardware import check_hardware
from gpuprov.resources.gpus.identity import bare_gpus, bus_matches
from gpuprov.site.consistency import RESERVED_GROUPS
from gpuprov.site.nodes import NodeClass, by_value, fold


@dataclass
class Group:
    """Nodes that belong in one class."""

    members: list[Found]
    name: str = ""
    spec: NodeClass | None = None
    """The new class. None where the nodes join one that the site has."""
    notes: list[str] = field(default_factory=list)

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(member.name for member in self.members)

    @property
    def bare_nodes(self) -> tuple[str, ...]:
        return tuple(member.name for member in self.members if member.is_bare)


def completed(spec: NodeClass, peer: Found | None) -> NodeClass:
    """A class, with its undeclared CPU and GPU filled in from one of its nodes."""
    if peer is None:
        return spec
    gpu = spec.gpu or peer.gpu
    if spec.gpu and peer.gpu:
        gpu = peer.gpu.model_copy(update=spec.gpu.model_dump(exclude_none=True))
    return spec.model_copy(update={"cpu": spec.cpu or peer.cpu, "gpu": gpu})


def sort_nodes(
    nodes: Sequence[Found],
    existing: Mapping[str, NodeClass],
    slurm: Mapping[str, SlurmNode],
    partition: str | None,
) -> list[Group]:
    """Pass `existing` through `completed` first. A node with no known hardware gets no group."""
    members: defaultdict[Hashable, list[Found]] = defaultdict(list)
    classes_of: defaultdict[Hashable, set[Hashable]] = defaultdict(set)
    for name, spec in existing.items():
        for node in filter(slurm.__contains__, spec.nodes):
            classes_of[_slurm_key(slurm[node])].add(name)
    for each in (each for each in nodes if each.state):
        fitting = (name for name, spec in existing.items() if _fits(each, name, spec))
        key: Hashable = next(fitting, None) or (each.cpu, each.gpu)
        members[key].append(each)
        if each.slurm:
            classes_of[_slurm_key(each.slurm)].add(key)
    for each in nodes:
        if each.slurm and not each.state:
            keys = classes_of[_slurm_key(each.slurm)]
            members[next(iter(keys)) if len(keys) == 1 else _slurm_key(each.slurm)].append(each)
    groups = [Group(found, key if isinstance(key, str) else "") for key, found in members.items()]
    for group in groups:
        for why, names in by_value((m.name, m.unread) for m in group.members if m.unread).items():
            group.notes.append(f"{fold(names)}: not read, and classed from what Slurm says: {why}")
    _declare([group for group in groups if not group.name], existing, partition)
    return groups


def main_partition(nodes: Sequence[Found]) -> str | None:
    counts = Counter(name for each in nodes if each.slurm for name in each.slurm.partitions)
    return counts.most_common(1)[0][0] if counts else None


def _slurm_key(node: SlurmNode) -> Hashable:
    return frozenset(node.features), node.gpus, node.cpus


def _fits(node: Found, name: str, spec: NodeClass) -> bool:
    """Uses the deploy's hardware check, so that the deploy will accept the node."""
    assert node.state
    if not spec.cpu or bool(spec.gpu) != bool(node.gpu):
        return False
    if spec.gpu and node.gpu:
        if node.has_slurm_type and spec.gpu.type not in (None, node.gpu.type):
            return False
        if node.is_bare:  # The hardware check stops at the missing driver.
            if not bus_matches(bare_gpus(node.state), spec.gpu):
                return False
            spec = spec.model_copy(update={"gpu": None, "driver": None})
    outcomes = check_hardware(node.name, name, spec, node.state)
    return not any(isinstance(o, Finding) and not o.check.endswith(".driver") for o in outcomes)


def _declare(new: list[Group], existing: Mapping[str, NodeClass], partition: str | None) -> None:
    taken = {*RESERVED_GROUPS, *existing, *(spec.arch or "" for spec in existing.values())}
    archs = _archs(new, existing, taken)
    words = [gpu_word(gpu).lower() if (gpu := g.members[0].gpu) else "cpu" for g in new]
    repeats = Counter([*words, *(gpu_word(s.gpu).lower() for s in existing.values() if s.gpu)])
    for group, word, arch in zip(new, words, archs, strict=True):
        first = group.members[0]
        long = f"{word}-{(arch or 'unread').removesuffix('-cpu')}"
        counted = [f"{long}-x{first.gpu.count}"] if first.gpu else []
        choices = [*([word] if repeats[word] == 1 else []), long, *counted]
        group.name = claim(choices, taken)
        shared = all(partition in each.slurm.partitions for each in group.members if each.slurm)
        group.spec = NodeClass.model_construct(
            nodes=group.nodes,
            arch=arch,
            cpu=first.cpu,
            gpu=first.gpu,
            driver=_common_value(group, "driver"),
            glibc=_common_value(group, "glibc"),
            partition=None if shared else main_partition(group.members),
        )
        if not first.state:
            group.notes.append("Declare its cpu, glibc and driver, or deploy when a node is up.")


def _archs(
    new: Sequence[Group], existing: Mapping[str, NodeClass], taken: set[str]
) -> list[str | None]:
    """An arch for each CPU and GPU vendor. An unread class gets its own, so it blocks none.

    One whose CPU is not known gets none, and so is an arch under its own name.
    """
    known: dict[Hashable, str] = {}
    for spec in existing.values():
        # An arch that is named after its class cannot hold another class.
        if spec.cpu and spec.arch and spec.arch not in existing:
            known.setdefault((spec.cpu, spec.gpu.vendor if spec.gpu else None), spec.arch)
    archs = {}
    for index, group in sorted(enumerate(new), key=lambda pair: _rank(pair[1].members[0])):
        first = group.members[0]
        key = (first.cpu, first.vendor) if first.state else index
        if first.cpu and key not in known:
            word = cpu_word(first.cpu, first.state.cpu.model if first.state else None)
            kind = (first.vendor or "cpu") if first.state else "unread"
            known[key] = claim([word, f"{word}-{kind}"], taken)
        archs[index] = known.get(key)
    return [archs[index] for index in range(len(new))]


def _rank(node: Found) -> tuple[bool, bool]:
    """Nodes that were read and have GPUs get first choice of arch names."""
    return not node.state, not node.gpu


def _common_value(group: Group, key: str) -> str | None:
    """The value that all members share, if any. The deploy would fail a node that differs."""
    nodes = by_value((each.name, value) for each in group.members if (value := getattr(each, key)))
    if len(nodes) > 1:
        sides = ", ".join(f"{value} on {fold(names)}" for value, names in nodes.items())
        group.notes.append(f"No {key} is declared, as they differ: {sides}")
    return next(iter(nodes)) if len(nodes) == 1 else None
