"""Module profiles."""

from typing import Any

from pyinfra.api import operation
from pyinfra.api.host import Host

from gpuprov.checks.installed import check_profile
from gpuprov.envs.site_files import profile_files
from gpuprov.facts.observe import observe
from gpuprov.operations.root import file_steps, root_steps
from gpuprov.operations.scope import Scope, standalone
from gpuprov.operations.step import Commands, Failure, failing_alone
from gpuprov.resources.profiles.probe import LoadedProfile, parse_profile
from gpuprov.resources.profiles.script import profiles_on, section_for
from gpuprov.site import Site


@operation()
@failing_alone
def installed(
    root: str, profile: str, modules: list[str] | None = None, steps: list[Any] | None = None
) -> Commands:
    """Prove a profile by loading it on this host, then write ROOT/profiles/PROFILE.profile.

    + root: a new or empty folder, or one that gpuprov has used
    + profile: its name
    + modules: loaded in order, after a purge
    + steps: as in the site file

    **Example:**

    .. code:: python

        profiles.installed(root="/shared/gpuprov", profile="cuda", modules=["GCC", "CUDA/12.4"])
    """
    scope = standalone(root, profiles={profile: {"modules": modules, "steps": steps}})
    yield from proof_steps(scope, scope.archs[0])
    yield from root_steps(scope)
    yield from file_steps(scope, profile_files(scope.site, scope.archs))


def proof_steps(scope: Scope, arch: str) -> Commands:
    site, host = scope.site, scope.host
    findings = [
        check_profile(host.name, name, load(host, site, name, arch))
        for name in profiles_on(site, arch)
    ]
    if problems := [f"{f.check} on {arch}: {f.actual}" for f in findings if f]:
        yield Failure("\n".join(problems))


def load(host: Host, site: Site, name: str, arch: str) -> LoadedProfile:
    section = section_for(site, name, arch)
    return parse_profile(observe(host, [section])[section.name])
