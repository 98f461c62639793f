"""The Python, the build agent and the copy of gpuprov that commands and builds run on."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpuprov.envs.downloads import Downloads
from gpuprov.envs.targets import lowest
from gpuprov.findings import Outcome
from gpuprov.hardware.cpu import family
from gpuprov.hardware.target import Target
from gpuprov.node import script
from gpuprov.probe.frame import Section
from gpuprov.probe.parts import failure_of
from gpuprov.probe.state import SYSTEM, NodeState
from gpuprov.resources import Node, NodeView, Remedy, Subject
from gpuprov.resources.commands import tool
from gpuprov.resources.root.agent_client import AgentClient
from gpuprov.resources.root.bootstrap import agent_file_count, agent_folder, tools_folder
from gpuprov.resources.root.delivery import cached_path, deliver
from gpuprov.resources.root.files import file_check
from gpuprov.resources.root.resource import UnderRoot
from gpuprov.resources.root.scripts import root_script
from gpuprov.site import Site

_HERE = Path(__file__).parent
# uv judges wheels by this. The solver has already chosen them for the oldest glibc.
_ANY_GLIBC = "manylinux_2_40"
_TITLES = {
    "python": "Python",
    "agent": "the build agent",
    "libraries": "gpuprov's libraries",
    "code": "gpuprov",
}


@dataclass(frozen=True)
class Programs(UnderRoot):
    site: Site

    takes_long = True

    @property
    def sections(self) -> list[Section]:
        return [*super().sections, SYSTEM, self._damage_section]

    @cached_property
    def _damage_section(self) -> Section:
        root, has_tool = self.site.root, self.site.tool
        variables = {
            "tools": tools_folder(root, "*"),
            "libraries": tool.libraries_folder(root, "*") if has_tool else "",
            "agent": agent_folder(root),
            "agent_count": agent_file_count(),
            "code": tool.code_folder(root) if has_tool else "",
            "code_count": tool.code_file_count() if has_tool else 0,
        }
        text = script("install/damage.sh", _HERE / "programs.sh", root=root, **variables)
        return Section("programs", text)

    def compare(self, node: NodeView) -> Iterator[Outcome]:
        installed, damage = self.installed(node), {}
        if node.has(self._damage_section):
            reading = node.reading(self._damage_section)
            damage = dict(line.partition(" ")[::2] for line in reading.text.splitlines())
            if reading.status != "ok":
                yield Subject(node.name, file_check("tools")).unchecked(failure_of(reading))
        for kind, folder, cpu in self._programs(NodeState(node.read([SYSTEM])).cpu.microarch):
            path = folder.removeprefix(f"{self.site.root}/")
            is_missing = kind != "agent" and f"{path}/.gpuprov" not in installed.sha256
            if actual := "missing" if is_missing else damage.get(folder):
                title = _TITLES[kind]
                action = f"install {title} in {folder}" + ("" if is_missing else f" (now {actual})")
                subject = Subject(node.name, file_check(path))
                yield subject.remedy(title, actual, action, kind, folder, cpu)

    def _programs(self, own_cpu: str | None) -> Iterator[tuple[str, str, str]]:
        """The kind, folder and CPU of each: for this node, and for those that share its root."""
        site = self.site
        groups = [site.login, *site.compute.values()] if site.is_shared else []
        cpus = filter(None, [own_cpu, *(group.cpu for group in groups if group)])
        for platform, cpu in {Target(cpu=cpu).platform or "": cpu for cpu in cpus}.items():
            yield "python", tools_folder(site.root, platform), cpu
            if site.tool:
                yield "libraries", tool.libraries_folder(site.root, platform), cpu
        yield "agent", agent_folder(site.root), own_cpu or ""
        if site.tool:
            yield "code", tool.code_folder(site.root), own_cpu or ""

    def fix(self, node: Node, remedy: Remedy) -> None:
        agent, (kind, folder, cpu) = AgentClient(node, self.site), remedy.command
        if kind == "python":
            agent.tools_for(cpu)
        elif kind == "agent":
            agent.install_agent()
        else:
            self._install_tool(agent, kind, folder, cpu)

    def _install_tool(self, agent: AgentClient, kind: str, folder: str, cpu: str) -> None:
        site = self.site
        if kind == "code":
            artifacts = [tool.code(Downloads(site.cache, site.network))]
        else:
            glibc = lowest([agent.system, *(spec.declared for spec in site.compute.values())]).glibc
            artifacts = tool.libraries(site, Target(cpu=family(cpu), glibc=glibc))
        deliver(agent.shell, site, artifacts, verify=True)
        paths = " ".join(cached_path(site, artifact) for artifact in artifacts)
        variables = {
            "folder": folder,
            "tools": agent.tools_for(agent.cpu),
            "archive": paths if kind == "code" else "",
            "count": tool.code_file_count(),
            "wheels": paths,
            "wheel_platform": f"{family(cpu)}-{_ANY_GLIBC}",
        }
        scripts = "lock", "damage", "replace", _HERE / "install_tool.sh"
        agent.shell.run(root_script(site.root, *scripts, **variables))
