"""The programs that gpuprov keeps on the cluster, and calling its agent there."""

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar, TypeVarTuple, cast

from gpuprov.envs.channels import explicit_line
from gpuprov.envs.downloads import Downloads
from gpuprov.envs.lock import CondaPackage
from gpuprov.envs.root_locks import RootRequest, conda_forge
from gpuprov.errors import GpuprovError
from gpuprov.hardware.target import Target
from gpuprov.node.agent.generations import Generations
from gpuprov.node.agent.protocol import Request, decode, encode
from gpuprov.node.layout import EnvPaths
from gpuprov.probe.state import SYSTEM, NodeState
from gpuprov.resources import Node
from gpuprov.resources.root import bootstrap
from gpuprov.resources.root.delivery import cached_path, deliver
from gpuprov.resources.root.scripts import root_script
from gpuprov.site import RootSettings

Args = TypeVarTuple("Args")
Reply = TypeVar("Reply")


@dataclass
class AgentClient:
    """As seen from one node. Whatever is missing or damaged is installed on first use."""

    shell: Node
    site: RootSettings
    _intact: set[str] = field(default_factory=set)

    @cached_property
    def system(self) -> Target:
        state = NodeState(self.shell.read([SYSTEM]))
        target = Target(cpu=state.cpu.microarch, glibc=state.os.glibc)
        if not target.platform:
            raise GpuprovError("conda has no packages for this node's CPU, or it could not be read")
        return target

    @property
    def cpu(self) -> str:
        return self.system.cpu or ""

    def fetch_for_mamba(self, packages: Sequence[CondaPackage], cpu: str) -> dict[str, str]:
        """Delivers packages and a micromamba. Returns the variables of install/mamba.sh."""
        micromamba = bootstrap.micromamba(self.site, self._locked_tools(self.cpu))
        artifacts = [micromamba, *map(conda_forge(self.site).artifact, packages)]
        deliver(self.shell, self.site, artifacts, verify=True)
        return {
            "micromamba": cached_path(self.site, micromamba),
            "platform": Target(cpu=cpu).platform or "",
            "packages": "\n".join(map(explicit_line, packages)),
        }

    def tools_for(self, cpu: str) -> str:
        """The folder of a Python, micromamba and uv for nodes with this CPU."""
        tools = self._tools_folder(cpu)
        if not self._is_intact("tools_damage", tools):
            self.shell.log(f"installing the build tools in {tools}")
            # This node's own micromamba is delivered as a program, and is slow to unpack again.
            at_hand = "micromamba" if tools == self._tools_folder(self.cpu) else None
            packages = [each for each in self._locked_tools(cpu) if each.name != at_hand]
            variables = self.fetch_for_mamba(packages, cpu)
            self._install(tools, "mamba", "tools", tools=tools, **variables)
        return tools

    def unpack(self, packages: Sequence[str], platform: str, epoch: str | None = None) -> str:
        """Returns the folder of unpacked packages. A new `epoch` leaves the old ones behind."""
        variables = {
            "platform": platform,
            "packages": "\n".join(packages),
            "new_epoch": epoch or "",
        }
        micromamba = f"{self.tools_for(self.cpu)}/bin/micromamba"
        names = ("lock", "epoch", "mamba")
        script = root_script(self.site.root, *names, micromamba=micromamba, **variables)
        return self.shell.run(f'{script}\nunpack\necho "$unpacked"')[-1]

    def call(self, function: Callable[[*Args], Reply], *arguments: *Args, lock: str = "") -> Reply:
        """Runs a function of `gpuprov.node.agent` on the node, holding a lock if one is named."""
        lines = [root_script(self.site.root, "lock"), f"take_lock {lock}" if lock else ""]
        if self.site.scheduler:
            lines.append(self.site.scheduler.shell_setup)
        request = Request(f"{function.__module__}:{function.__qualname__}", arguments)
        lines.append(f"{self.install_agent()} call <<'END'\n{encode(request)}\nEND")
        return cast(Reply, decode(self.shell.run("\n".join(lines))[-1]))

    def generations(self, label: str) -> Generations:
        return Generations(EnvPaths(Path(self.site.root), label))

    def call_env(
        self, label: str, function: Callable[[Generations, *Args], Reply], *arguments: *Args
    ) -> Reply:
        """Runs a function of one env's generations, holding that env's lock."""
        return self.call(function, self.generations(label), *arguments, lock=f"env-{label}")

    def install_agent(self) -> str:
        """Returns the command that starts it."""
        folder, count = bootstrap.agent_folder(self.site.root), bootstrap.agent_file_count()
        if not self._has_agent():
            artifact = bootstrap.agent(Downloads(self.site.cache, self.site.network))
            deliver(self.shell, self.site, [artifact], verify=True)
            archive = cached_path(self.site, artifact)
            self._install(folder, "agent", agent=folder, archive=archive, count=count)
        return f"{self.tools_for(self.cpu)}/bin/python -I {folder}"

    def look_for_damage(self) -> None:
        """What the first use of the tools and the agent would otherwise wait for."""
        with suppress(GpuprovError):  # That use reports it.
            self._is_intact("tools_damage", self._tools_folder(self.cpu))
            self._has_agent()

    def _tools_folder(self, cpu: str) -> str:
        return bootstrap.tools_folder(self.site.root, Target(cpu=cpu).platform or "")

    def _has_agent(self) -> bool:
        folder = bootstrap.agent_folder(self.site.root)
        return self._is_intact("code_damage", folder, bootstrap.agent_file_count())

    def _locked_tools(self, cpu: str) -> tuple[CondaPackage, ...]:
        return bootstrap.locked_packages(self.shell, RootRequest.tools(self.site, cpu))

    def _is_intact(self, function: str, folder: str, *arguments: object) -> bool:
        """By a function of install/damage.sh."""
        call = shlex.join([function, folder, *map(str, arguments)])
        script = f"{root_script(self.site.root, 'damage')}\n{call}"
        if folder not in self._intact and not any(self.shell.run(script)):
            self._intact.add(folder)
        return folder in self._intact

    def _install(self, folder: str, *scripts: str, **variables: object) -> None:
        helpers = "lock", "damage", "replace"
        self.shell.run(root_script(self.site.root, *helpers, *scripts, **variables))
        self._intact.add(folder)
