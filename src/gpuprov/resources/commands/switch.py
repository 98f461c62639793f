"""Switching the node map and the default env, in the deploy that built what they waited for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from gpuprov.findings import Outcome
from gpuprov.resources import NodeView, Resource
from gpuprov.resources.commands.resource import CommandFiles
from gpuprov.resources.profiles.resource import ProfileFiles
from gpuprov.resources.root.files import Files, RootFiles
from gpuprov.resources.root.routes import Routes
from gpuprov.site import Site
from gpuprov.topology import Topology


@dataclass(frozen=True)
class Switch(RootFiles):
    """The files that the earlier steps held back. Those steps show them in --dry and in drift."""

    site: Site
    routes: Routes

    @classmethod
    def on_installer(cls, topology: Topology, node: str) -> Iterator[Resource]:
        if topology.site.envs:
            yield cls(topology.site, Routes.of(topology, node))

    def render(self) -> Files:
        commands = CommandFiles(self.site, self.routes, self.site.personal_envs)
        profiles = ProfileFiles(self.site, self.site.profiles, self.routes).files
        return profiles | {path: commands.files[path] for path in commands.switches}

    def compare(self, node: NodeView) -> Iterator[Outcome]:
        installed, routes = self.installed(node), self.routes
        if node.is_executing and routes.differ_from(installed) and not routes.awaited(installed):
            yield from super().compare(node)

    def report(self, node: NodeView) -> Iterable[Outcome]:
        return ()
