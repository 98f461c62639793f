"""The declared driver as a resource. Drift compares it, and `workflows.maintenance` changes it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from gpuprov.errors import GpuprovError, RemoteError
from gpuprov.findings import CheckFailed, Outcome
from gpuprov.hardware.lookup import HardwareTables
from gpuprov.probe.frame import Section
from gpuprov.probe.parts import failure_of
from gpuprov.probe.state import HARDWARE, NodeState
from gpuprov.resources import NodeView, Resource
from gpuprov.resources.driver.compare import compare_driver
from gpuprov.resources.driver.probe import Module, driver_section, parse_driver
from gpuprov.resources.driver.wanted import Setup, modulefile_of
from gpuprov.site import Site
from gpuprov.site.install import Repositories
from gpuprov.site.nodes import NodeClass
from gpuprov.topology import Topology


@dataclass(frozen=True)
class Driver(Resource):
    spec: NodeClass
    repositories: Repositories
    tables: HardwareTables
    with_toolkit: bool = True

    name = "install"

    @classmethod
    def wanted(cls, topology: Topology, node: str) -> Iterator["Driver"]:
        if node in topology.site.with_install:
            yield cls.of(topology.site, node)

    @classmethod
    def of(cls, site: Site, node: str) -> Self:
        return cls(site.compute[site.class_of[node]], site.system.repositories, site.hardware)

    def as_before(self, earlier: Module) -> Self:
        """With an earlier driver, and whichever toolkits the node has."""
        assert self.spec.install
        install = self.spec.install.model_copy(update={"kernel_modules": earlier.flavour})
        spec = self.spec.model_copy(update={"driver": earlier.version, "install": install})
        return replace(self, spec=spec, with_toolkit=False)

    @property
    def sections(self) -> list[Section]:
        assert self.spec.install
        return [driver_section(self.tables, modulefile_of(self.spec.install)), *HARDWARE]

    def setup(self, node: NodeView, fresh: bool = False) -> Setup:
        """Raises RemoteError."""
        readings = node.read(self.sections, fresh)
        if (reading := readings["driver"]).status != "ok":
            raise RemoteError(f"its packages could not be read: {failure_of(reading)}")
        found = NodeState(readings, self.tables), parse_driver(reading)
        return Setup(self.spec, self.repositories, self.tables, self.with_toolkit, *found)

    def compare(self, node: NodeView) -> list[Outcome]:
        try:
            return list(compare_driver(node.name, self.setup(node)))
        except GpuprovError as error:
            return [CheckFailed((node.name,), self.name, str(error))]
