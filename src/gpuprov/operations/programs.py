"""The Python behind the users' commands, and gpuprov itself where the site wants it."""

from gpuprov.checks.programs import Program, missing_programs
from gpuprov.connectors.shell import Shell
from gpuprov.envs import tool
from gpuprov.envs.downloads import Downloads
from gpuprov.envs.targets import lowest
from gpuprov.hardware.cpu import family
from gpuprov.hardware.target import Target
from gpuprov.operations.delivery import cached_path, deliver
from gpuprov.operations.root import read_root, root_script
from gpuprov.operations.scope import Scope
from gpuprov.operations.step import Commands, Step
from gpuprov.operations.toolbox import Toolbox
from gpuprov.probe.frame import Section
from gpuprov.probe.installed import installed_section
from gpuprov.probe.state import SYSTEM

# uv judges wheels by this. The solver has already chosen them for the oldest glibc.
_ANY_GLIBC = "manylinux_2_40"


def program_sections(scope: Scope) -> list[Section]:
    return [SYSTEM, installed_section(scope.site.root)]


def program_steps(scope: Scope) -> Commands:
    site = scope.site
    cpu = Toolbox(Shell(scope.host), site).cpu
    missing = missing_programs(site, read_root(scope), cpu)

    def install(shell: Shell) -> None:
        toolbox = Toolbox(shell, site)
        for program in missing:
            _install(toolbox, program)

    if missing:
        description = "\n".join(f"install {p.kind} in {p.folder}" for p in missing)
        yield Step(description, install, [installed_section(site.root)])


def _install(toolbox: Toolbox, program: Program) -> None:
    site, shell = toolbox.site, toolbox.shell
    if program.kind == "Python":
        toolbox.tools_for(program.cpu)
        return
    is_code = program.kind == "gpuprov"
    if is_code:
        artifacts = [tool.code(Downloads(site.cache, site.network))]
    else:
        glibc = lowest([toolbox.system, *(spec.declared for spec in site.compute.values())]).glibc
        artifacts = tool.libraries(site, Target(cpu=family(program.cpu), glibc=glibc))
    deliver(shell, site, artifacts)
    paths = " ".join(cached_path(site, artifact) for artifact in artifacts)
    variables = {
        "folder": program.folder,
        "tools": toolbox.tools_for(toolbox.cpu),
        "archive": paths if is_code else "",
        "wheels": paths,
        "wheel_platform": f"{family(program.cpu)}-{_ANY_GLIBC}",
    }
    shell.run(root_script(site, "lock", "tool", **variables))
