"""Nodes that have the same role and gave the same answers, to be parsed and judged as one."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from gpuprov.probe.frame import Reading, Readings
from gpuprov.probe.infiniband import INFINIBAND, without_counters
from gpuprov.probe.slurm import SlurmNode
from gpuprov.probe.state import NodeState
from gpuprov.site import Site
from gpuprov.workflows.drift.snapshot import Snapshot
from gpuprov.workflows.drift.traits import Traits, node_traits


@dataclass(frozen=True)
class IdenticalNodes:
    nodes: tuple[str, ...]
    class_name: str | None
    state: NodeState
    slurm: SlurmNode | None

    @cached_property
    def traits(self) -> Traits:
        return node_traits(self.state, self.slurm)


def group_identical(site: Site, snapshot: Snapshot) -> list[IdenticalNodes]:
    """In the site's order, so that the first of an architecture is the one that a deploy asks."""
    login, storage = set(site.login_nodes), set(site.storage_nodes)
    servers = {each.server.node for each in site.filesystems.values() if each.server}
    groups = defaultdict(list)
    for node in site.nodes:
        if (readings := snapshot.answers.get(node)) is not None:
            record = snapshot.slurm.get(node)
            offer = record and (record.partitions, record.features, record.gres)
            role = site.class_of.get(node), node in login, node in storage, node in servers
            groups[role, offer, _common(readings)].append(node)
    return [
        IdenticalNodes(
            tuple(nodes),
            site.class_of.get(nodes[0]),
            NodeState(snapshot.answers[nodes[0]], site.hardware),
            snapshot.slurm.get(nodes[0]),
        )
        for nodes in groups.values()
    ]


def _common(readings: Readings) -> frozenset[tuple[str, Reading]]:
    """Error counters differ on every node, and are judged node by node."""
    return frozenset(
        (name, without_counters(reading) if name == INFINIBAND.name else reading)
        for name, reading in readings.items()
    )
