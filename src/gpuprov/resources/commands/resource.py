"""The commands' files, and the Python and the copy of gpuprov that they run on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpuprov.envs.downloads import Downloads
from gpuprov.envs.targets import lowest
from gpuprov.findings import Outcome
from gpuprov.hardware.cpu import family
from gpuprov.hardware.target import Target
from gpuprov.probe.frame import Section
from gpuprov.probe.state import SYSTEM, NodeState
from gpuprov.resources import Node, NodeView, Remedy, Resource, Subject
from gpuprov.resources.commands import tool
from gpuprov.resources.commands.activation import ACTIVATE, NODE_ARCH, activation_files
from gpuprov.resources.commands.texts import command_texts
from gpuprov.resources.root.agent_client import AgentClient
from gpuprov.resources.root.bootstrap import tools_folder
from gpuprov.resources.root.delivery import cached_path, deliver
from gpuprov.resources.root.files import File, Files, RootFiles, file_check
from gpuprov.resources.root.probe import Installed
from gpuprov.resources.root.resource import UnderRoot
from gpuprov.resources.root.routes import Routes
from gpuprov.resources.root.scripts import root_script
from gpuprov.site import Site
from gpuprov.site.model import PERSONAL_ENVS
from gpuprov.topology import Topology

# uv judges wheels by this. The solver has already chosen them for the oldest glibc.
_ANY_GLIBC = "manylinux_2_40"
_TITLES = {"python": "Python", "libraries": "gpuprov's libraries", "code": "gpuprov"}
SWITCHES = (ACTIVATE, NODE_ARCH, "libexec/site.json")
"""The files that hold the default env and the node map."""

_SETTINGS = ("libexec/site.json", "tool/site/")


@dataclass(frozen=True)
class ActivationFiles(RootFiles):
    routes: Routes
    personal_envs: str = PERSONAL_ENVS

    def render(self) -> Files:
        return activation_files(self.site.root, self.routes, self.personal_envs)

    def held_back(self, installed: Installed) -> Sequence[str]:
        return SWITCHES if self.routes.awaited(installed) else ()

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


@dataclass(frozen=True)
class Programs(UnderRoot):
    site: Site

    @property
    def sections(self) -> list[Section]:
        return [*super().sections, SYSTEM]

    def compare(self, node: NodeView) -> Iterator[Outcome]:
        installed = self.installed(node)
        for kind, folder, cpu in self._programs(NodeState(node.read([SYSTEM])).cpu.microarch):
            path = folder.removeprefix(f"{self.site.root}/")
            if f"{path}/.gpuprov" not in installed.sha256:
                fix = f"install {_TITLES[kind]} in {folder}", kind, folder, cpu
                yield Subject(node.name, file_check(path)).remedy(_TITLES[kind], "missing", *fix)

    def _programs(self, own_cpu: str | None) -> Iterator[tuple[str, str, str]]:
        """The kind, folder and CPU of each: for this node, and for those that share its root."""
        site = self.site
        groups = [site.login, *site.compute.values()] if site.is_shared else []
        cpus = filter(None, [own_cpu, *(group.cpu for group in groups if group)])
        for platform, cpu in {Target(cpu=cpu).platform or "": cpu for cpu in cpus}.items():
            yield "python", tools_folder(site.root, platform), cpu
            if site.tool:
                yield "libraries", tool.libraries_folder(site.root, platform), cpu
        if site.tool:
            yield "code", tool.code_folder(site.root), own_cpu or ""

    def fix(self, node: Node, remedy: Remedy) -> None:
        site, agent, (kind, folder, cpu) = self.site, AgentClient(node, self.site), remedy.command
        if kind == "python":
            agent.tools_for(cpu)
            return
        if kind == "code":
            artifacts = [tool.code(Downloads(site.cache, site.network))]
        else:
            glibc = lowest([agent.system, *(spec.declared for spec in site.compute.values())]).glibc
            artifacts = tool.libraries(site, Target(cpu=family(cpu), glibc=glibc))
        deliver(node, site, artifacts)
        paths = " ".join(cached_path(site, artifact) for artifact in artifacts)
        variables = {
            "folder": folder,
            "tools": agent.tools_for(agent.cpu),
            "archive": paths if kind == "code" else "",
            "wheels": paths,
            "wheel_platform": f"{family(cpu)}-{_ANY_GLIBC}",
        }
        install = Path(__file__).with_name("install_tool.sh")
        node.run(root_script(site.root, "lock", install, **variables))
