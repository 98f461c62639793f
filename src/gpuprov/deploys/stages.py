"""The stages of a deploy: on which hosts each runs, what it reads there, and what it does."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gpuprov.envs.site_files import root_files
from gpuprov.facts.observe import forget, observe
from gpuprov.operations import profiles
from gpuprov.operations.conda import conda_steps
from gpuprov.operations.envs import env_steps
from gpuprov.operations.gpus import hardware_failures
from gpuprov.operations.programs import program_sections, program_steps
from gpuprov.operations.root import file_steps, root_steps
from gpuprov.operations.scope import Scope
from gpuprov.operations.step import Commands, Failure
from gpuprov.probe.frame import Section
from gpuprov.probe.state import HARDWARE
from gpuprov.resources.profiles.script import profiles_on, section_for
from gpuprov.resources.root.probe import edits_section, installed_section


@dataclass(frozen=True)
class Stage:
    name: str
    applies: Callable[[Scope], bool]
    steps: Callable[[Scope], Commands]
    sections: Callable[[Scope], Iterable[Section]] = lambda _: ()
    """What its steps will read. All stages' sections are fetched in one round trip."""


def _installs(scope: Scope) -> bool:
    return scope.installs


def _computes(scope: Scope) -> bool:
    return scope.host.name in scope.site.class_of


def _root_sections(scope: Scope) -> list[Section]:
    return [installed_section(scope.site.root)]


def _env_sections(scope: Scope) -> list[Section]:
    return [*_root_sections(scope), edits_section(scope.site.root)]


def _command_steps(scope: Scope) -> Commands:
    yield from file_steps(scope, root_files(scope.site, scope.archs))


def _env_steps(scope: Scope) -> Commands:
    if scope.host.state.is_executing:  # planning stops at the first step, and would hide the builds
        yield from root_steps(scope)
    yield from env_steps(scope)


def _arch(scope: Scope) -> str:
    return scope.site.arch_of(scope.site.class_of[scope.host.name])


def _node_sections(scope: Scope) -> list[Section]:
    site, arch = scope.site, _arch(scope)
    names = profiles_on(site, arch) if scope.witness(arch) is scope.host else []
    return [
        *HARDWARE,
        _root_is_visible(scope),
        *(section_for(site, n, arch) for n in names),
    ]


def _root_is_visible(scope: Scope) -> Section:
    # Listing the folders makes an NFS client forget that the file was not there a moment ago.
    root = scope.site.root
    return Section("root", f"ls {root.rpartition('/')[0]}/ {root} >/dev/null; cat {root}/.gpuprov")


def _node_steps(scope: Scope) -> Commands:
    site, host = scope.site, scope.host
    name, arch = site.class_of[host.name], _arch(scope)
    failures = list(hardware_failures(name, site.compute[name]))
    if scope.witness(arch) is host:
        failures += [f for f in profiles.proof_steps(scope, arch) if isinstance(f, Failure)]
    if host.state.is_executing and not _sees_root(scope):
        cure = " Is it mounted here? If each node has its own, set `shared_root: false`."
        failures.append(Failure(f"{site.root} is not set up on this node.{cure * site.is_shared}"))
    if failures:
        yield Failure("\n".join(f.message for f in failures)) if len(failures) > 1 else failures[0]


def _sees_root(scope: Scope) -> bool:
    section = _root_is_visible(scope)
    if observe(scope.host, [section])["root"].status == "error":
        forget(scope.host, [section])  # it was read before this run made the root
    return observe(scope.host, [section])["root"].status == "ok"


LOGIN = (
    Stage("Set up the root", _installs, root_steps, _root_sections),
    Stage("Install conda", _installs, conda_steps),
    Stage("Install the commands' programs", _installs, program_steps, program_sections),
    Stage("Install profiles and commands", _installs, _command_steps),
)
SOFTWARE = (Stage("Build envs", _installs, _env_steps, _env_sections),)
COMPUTE = (Stage("Verify nodes", _computes, _node_steps, _node_sections),)
