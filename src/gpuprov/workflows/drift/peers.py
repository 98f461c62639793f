"""The nodes of a class against each other: the minority against the majority."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from gpuprov.findings import Difference, Outcome, Passed
from gpuprov.workflows.drift.traits import Traits, mebibytes, same, subject

_FIX = "Bring the nodes into line, move them to a class of their own, or accept the difference."

Sides = dict[str, list[str]]
"""The nodes that have each value."""


@dataclass(frozen=True)
class Voters:
    """Nodes that read alike."""

    nodes: Sequence[str]
    traits: Traits
    abstain: Container[str]
    """Keys on which they differ from the site file. Being many must not make them right."""


def check_peers(class_name: str, voters: Sequence[Voters]) -> Iterator[Outcome]:
    """Keys of one kind, such as all the mounts, pass as one check."""
    agree: defaultdict[str, set[str]] = defaultdict(set)
    differ: defaultdict[str, set[str]] = defaultdict(set)
    for key, sides in _polls(voters):
        kind, findings = key.partition(" ")[0], list(_outvoted(class_name, key, sides))
        agree[kind].update(*sides.values())
        differ[kind].update(*(finding.nodes for finding in findings))
        yield from findings
    for kind, nodes in agree.items():
        yield Passed(tuple(nodes - differ[kind]), f"peers.{kind}")


def _polls(voters: Sequence[Voters]) -> Iterator[tuple[str, Sides]]:
    for key in dict.fromkeys(key for each in voters for key in each.traits.values):
        polls: defaultdict[str | None, Sides] = defaultdict(lambda: defaultdict(list))
        for each in voters:
            if key not in each.abstain and (value := each.traits.get(key)) is not None:
                # Another model has another VBIOS, which is no second finding.
                model = each.traits.get("gpu.model") if key == "vbios" else None
                polls[model][value] += each.nodes
        for sides in polls.values():
            if sum(map(len, sides.values())) > 1:
                yield key, _pooled(sides) if key == "memory" else sides


def _outvoted(class_name: str, key: str, sides: Sides) -> Iterator[Difference]:
    most = max(map(len, sides.values()))
    leaders = [value for value, nodes in sides.items() if len(nodes) == most]
    for value, nodes in sides.items():
        if leaders == [value]:
            continue
        others = [leader for leader in leaders[:4] if leader != value][:3]
        count = most * len(others)
        yield Difference(
            *(tuple(nodes), f"peers.{key}", "warning", " or ".join(others), value),
            fix=_FIX if len(leaders) == 1 else f"No side has a majority. {_FIX}",
            subject=subject(key),
            wanted_by=f"{count} other node{'s' * (count > 1)} of class {class_name}",
            verb="have" if count > 1 else "has",
        )


def _pooled(sides: Sides) -> Sides:
    """Sizes within the tolerance of a larger one join its side."""
    pooled: Sides = {}
    largest = ""
    for size in sorted(sides, key=mebibytes, reverse=True):
        if not (largest and same("memory", largest, size)):
            largest = size
        pooled.setdefault(largest, []).extend(sides[size])
    return pooled
