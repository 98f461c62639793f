"""The commands' files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpuprov.resources import Node, Resource
from gpuprov.resources.commands.activation import ACTIVATE, Archs, activation_files, default_env_in
from gpuprov.resources.commands.texts import command_texts
from gpuprov.resources.root.files import File, Files, RootFiles
from gpuprov.site import Site
from gpuprov.site.model import PERSONAL_ENVS
from gpuprov.topology import Topology

_SETTINGS = ("libexec/site.json", "tool/site/")


@dataclass(frozen=True)
class ActivationFiles(RootFiles):
    envs: Sequence[str]
    archs: Archs
    personal_envs: str = PERSONAL_ENVS

    def render(self) -> Files:
        return activation_files(self.site.root, self.envs, self.archs, self.personal_envs)

    def summarize(self, node: Node, paths: Sequence[str]) -> Iterator[str]:
        old = default_env_in(self.current_text(node, ACTIVATE)) if ACTIVATE in paths else None
        if old and old != (new := next(iter(self.envs), "none")):
            yield f"change the default env from {old} to {new}"


@dataclass(frozen=True)
class CommandFiles(ActivationFiles):
    site: Site

    @classmethod
    def on_installer(cls, topology: Topology, node: str) -> Iterator[Resource]:
        site, archs = topology.site, topology.archs_under_root_of(node)
        envs = [name for name in site.envs if any(name in site.envs_on(arch) for arch in archs)]
        nodes = {arch: site.nodes_of(arch) if site.is_shared else () for arch in archs}
        yield cls(site, envs, nodes, site.personal_envs)

    def render(self) -> Files:
        files = super().render()
        for path, text in command_texts(self.site, next(iter(self.envs), "")).items():
            mode = "755" if text.startswith("#!") else "644"
            files[path] = File(text, mode, None if path.startswith(_SETTINGS) else text)
        return files
