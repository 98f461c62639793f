"""The commands' files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpuprov.findings import Outcome
from gpuprov.resources import Node, NodeView, Resource, Subject
from gpuprov.resources.commands.activation import ACTIVATE, NODE_ARCH, activation_files
from gpuprov.resources.commands.texts import command_texts
from gpuprov.resources.root.files import File, Files, RootFiles
from gpuprov.resources.root.probe import Installed
from gpuprov.resources.root.routes import Routes
from gpuprov.site import Site
from gpuprov.site.model import PERSONAL_ENVS
from gpuprov.topology import Topology

_SWITCHES = (ACTIVATE, NODE_ARCH, "libexec/site.json", "modulefiles/")
_SETTINGS = ("libexec/site.json", "tool/site/")


@dataclass(frozen=True)
class ActivationFiles(RootFiles):
    routes: Routes
    personal_envs: str = PERSONAL_ENVS

    def render(self) -> Files:
        return activation_files(self.site.root, self.routes, self.personal_envs)

    @property
    def switches(self) -> list[str]:
        """The files that hold the default env and the node map, and those that call them."""
        return [path for path in self.files if path.startswith(_SWITCHES)]

    def held_back(self, installed: Installed) -> Sequence[str]:
        return self.switches if self.routes.awaited(installed) else ()

    def compare(self, node: NodeView) -> Iterator[Outcome]:
        yield from super().compare(node)
        installed = self.installed(node)
        if awaited := self.routes.awaited(installed):
            moves = (pair for pair in self.routes.moves(installed) if pair[0] != pair[1])
            steps = [f"move nodes from {old} to {new}" for old, new in moves]
            steps += self._new_default(installed)
            actual = f"a deploy will {' and '.join(steps)} once {', '.join(awaited)} is published"
            yield Subject(node.name, "switch").warning(
                "", actual, "Until then users keep what they have."
            )

    def summarize(self, node: Node, paths: Sequence[str]) -> list[str]:
        return self._new_default(self.installed(node)) if ACTIVATE in paths else []

    def _new_default(self, installed: Installed) -> list[str]:
        old, new = installed.default_env, self.routes.default or "none"
        return [f"change the default env from {old} to {new}"] if old and old != new else []


@dataclass(frozen=True)
class CommandFiles(ActivationFiles):
    site: Site

    @classmethod
    def on_installer(cls, topology: Topology, node: str) -> Iterator[Resource]:
        yield cls(topology.site, Routes.of(topology, node), topology.site.personal_envs)

    def render(self) -> Files:
        files = super().render()
        for path, text in command_texts(self.site, self.routes.default).items():
            mode = "755" if text.startswith("#!") else "644"
            files[path] = File(text, mode, None if path.startswith(_SETTINGS) else text)
        return files
