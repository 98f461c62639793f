"""The envs that users can still enter although the site file no longer lists them."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from gpuprov.findings import Finding, Outcome
from gpuprov.node.agent.generations import Generations
from gpuprov.resources import Node, NodeView, Remedy, Resource, Subject
from gpuprov.resources.root.agent_client import AgentClient
from gpuprov.resources.root.resource import UnderRoot
from gpuprov.resources.root.routes import Routes
from gpuprov.topology import Topology


@dataclass(frozen=True)
class UnlistedEnvs(UnderRoot):
    routes: Routes

    @classmethod
    def on_installer(cls, topology: Topology, node: str) -> Iterator[Resource]:
        yield cls(topology.site, Routes.of(topology, node))

    def compare(self, node: NodeView) -> Iterator[Outcome]:
        site = shlex.quote(str(self.site.path))
        for label, env in self.installed(node).labels.items():
            subject = Subject(node.name, f"env {label}")
            if self.routes.offers(label):
                if env.is_linked and env.state.removed:
                    yield subject.remedy("offered", "being removed", f"offer {label} again", label)
            elif env.is_linked and env.state.removed:
                actual = f"{label} is being removed, and stays until nothing uses it"
                fix = f"Later, run `gpuprov env gc {site}`."
                yield Finding((node.name,), subject.check, "info", "", actual, fix)
            elif env.is_linked:
                actual = f"{label} has left the site file, but users can still enter it"
                yield subject.warning("", actual, f"Run `gpuprov env remove {site} {label}`.")

    def fix(self, node: Node, remedy: Remedy) -> None:
        AgentClient(node, self.site).call_env(remedy.command[0], Generations.cancel_removal)
