"""The programs behind the users' commands and ROOT/tool: which are wanted, and which missing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from gpuprov.findings import Finding
from gpuprov.hardware.target import Target
from gpuprov.resources.commands import tool
from gpuprov.resources.root.bootstrap import tools_folder
from gpuprov.resources.root.probe import Installed
from gpuprov.site import Site


@dataclass(frozen=True)
class Program:
    kind: Literal["Python", "gpuprov", "gpuprov's libraries"]
    folder: str
    cpu: str


def missing_programs(site: Site, installed: Installed, cpu: str | None) -> list[Program]:
    """For the node that reads the root, whose CPU is `cpu`, and for those that share it."""
    groups = [site.login, *site.compute.values()] if site.is_shared else []
    cpus = [cpu, *(group.cpu for group in groups if group)]
    platforms = {Target(cpu=name).platform or "": name for name in cpus if name}
    wanted = []
    for platform, name in platforms.items():
        wanted.append(Program("Python", tools_folder(site.root, platform), name))
        if site.tool:
            folder = tool.libraries_folder(site.root, platform)
            wanted.append(Program("gpuprov's libraries", folder, name))
    if site.tool:
        wanted.append(Program("gpuprov", tool.code_folder(site.root), cpu or ""))
    return [p for p in wanted if f"{_relative(site, p)}/.gpuprov" not in installed.sha256]


def check_programs(
    node: str, site: Site, installed: Installed, cpu: str | None = None
) -> Iterator[Finding]:
    for program in missing_programs(site, installed, cpu):
        check, fix = _relative(site, program), "Run the deploy."
        yield Finding((node,), check, "error", program.kind, "missing", fix, mendable=True)


def _relative(site: Site, program: Program) -> str:
    return program.folder.removeprefix(f"{site.root}/")
