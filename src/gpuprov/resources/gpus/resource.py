"""A node's hardware as a resource."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gpuprov.findings import Outcome
from gpuprov.probe.frame import Section
from gpuprov.probe.state import HARDWARE, SYSTEM, NodeState
from gpuprov.resources import NodeView, Resource
from gpuprov.resources.gpus.hardware import check_hardware
from gpuprov.site.nodes import NodeClass, NodeGroup
from gpuprov.topology import Topology


@dataclass(frozen=True)
class Hardware(Resource):
    class_name: str | None
    spec: NodeGroup
    """Only a NodeClass has GPUs. Login and storage nodes are not asked for them."""

    name = "hardware"

    @classmethod
    def wanted(cls, topology: Topology, node: str) -> Iterator["Hardware"]:
        site = topology.site
        if name := site.class_of.get(node):
            yield cls(name, site.compute[name])
            return
        for name, group in (("login", site.login), ("storage", site.storage)):
            if group and node in group.nodes and (group.cpu or group.glibc):
                yield cls(name, group)

    @property
    def sections(self) -> tuple[Section, ...]:
        return HARDWARE if isinstance(self.spec, NodeClass) else (SYSTEM,)

    def report(self, node: NodeView) -> Iterable[Outcome]:
        """The parsers say themselves what was not read."""
        return self.compare(node)

    def compare(self, node: NodeView) -> Iterable[Outcome]:
        if isinstance(self.spec, NodeClass):
            return check_hardware(node.name, self.class_name, self.spec, node.hardware())
        return check_hardware(node.name, self.class_name, self.spec, NodeState(node.read([SYSTEM])))
