"""The Python behind the users' commands, and gpuprov itself where the site wants it."""

from gpuprov.connectors.shell import Shell
from gpuprov.envs.downloads import Downloads
from gpuprov.envs.targets import lowest
from gpuprov.hardware.cpu import family
from gpuprov.hardware.target import Target
from gpuprov.operations.root import read_root, root_script
from gpuprov.operations.scope import Scope
from gpuprov.operations.step import Commands, Step
from gpuprov.probe.frame import Section
from gpuprov.probe.state import SYSTEM
from gpuprov.resources.commands import tool
from gpuprov.resources.commands.programs import Program, missing_programs
from gpuprov.resources.root.agent_client import AgentClient
from gpuprov.resources.root.delivery import cached_path, deliver
from gpuprov.resources.root.probe import installed_section

# uv judges wheels by this. The solver has already chosen them for the oldest glibc.
_ANY_GLIBC = "manylinux_2_40"


def program_sections(scope: Scope) -> list[Section]:
    return [SYSTEM, installed_section(scope.site.root)]


def program_steps(scope: Scope) -> Commands:
    site = scope.site
    cpu = AgentClient(Shell(scope.host), site).cpu
    missing = missing_programs(site, read_root(scope), cpu)

    def install(shell: Shell) -> None:
        agent = AgentClient(shell, site)
        for program in missing:
            _install(agent, program)

    if missing:
        description = "\n".join(f"install {p.kind} in {p.folder}" for p in missing)
        yield Step(description, install, [installed_section(site.root)])


def _install(agent: AgentClient, program: Program) -> None:
    site, shell = agent.site, agent.shell
    if program.kind == "Python":
        agent.tools_for(program.cpu)
        return
    is_code = program.kind == "gpuprov"
    if is_code:
        artifacts = [tool.code(Downloads(site.cache, site.network))]
    else:
        glibc = lowest([agent.system, *(spec.declared for spec in site.compute.values())]).glibc
        artifacts = tool.libraries(site, Target(cpu=family(program.cpu), glibc=glibc))
    deliver(shell, site, artifacts)
    paths = " ".join(cached_path(site, artifact) for artifact in artifacts)
    variables = {
        "folder": program.folder,
        "tools": agent.tools_for(agent.cpu),
        "archive": paths if is_code else "",
        "wheels": paths,
        "wheel_platform": f"{family(program.cpu)}-{_ANY_GLIBC}",
    }
    shell.run(root_script(site, "lock", "tool", **variables))
