"""The stages for accounts, keys and storage."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from pyinfra.context import ctx_host

from gpuprov import node
from gpuprov.checks import accounts
from gpuprov.deploys.stages import Stage
from gpuprov.inventory import site_of
from gpuprov.operations import keys
from gpuprov.operations.mending import Deferred, deferred_failure, mend
from gpuprov.operations.scope import Scope
from gpuprov.operations.step import Commands, Failure
from gpuprov.operations.storage import filesystem_steps
from gpuprov.probe.frame import Section
from gpuprov.resources.accounts.resource import WantedSystem, check_system
from gpuprov.resources.storage import resource as storage
from gpuprov.resources.storage.filesystem import WantedFilesystem
from gpuprov.site.filesystems import is_within
from gpuprov.site.users import System


@dataclass(frozen=True)
class _Connected:
    """The nodes that this run is connected to."""

    scope: Scope

    def __contains__(self, name: object) -> bool:
        return bool(self.scope.hosts([str(name)]))


def _system_sections(scope: Scope) -> list[Section]:
    return WantedSystem(scope.site, scope.host.name).sections


def _system_steps(scope: Scope) -> Commands:
    wanted, network = WantedSystem(scope.site, scope.host.name), scope.site.network.variables
    library = node.script("people/accounts.sh", **network)
    yield from mend(
        scope.host,
        wanted.sections,
        lambda readings: check_system(wanted, readings["accounts"]),
        library + "".join(f"export {name}\n" for name in network),
        wanted.sudo,
        also_changes=[*_key_sections(scope), *_storage_sections(scope)],
    )


def _key_sections(scope: Scope) -> list[Section]:
    return accounts.key_sections(scope.site, scope.host.name, _Connected(scope))


def _key_steps(scope: Scope) -> Commands:
    site, host, present = scope.site, scope.host, _Connected(scope)
    if wanted := accounts.wanted_keys(site, host.name, present):
        key_file = host.data.get("ssh_key")
        compare = partial(
            accounts.key_outcomes, site, host.name, present=present, key_file=key_file
        )
        steps = mend(host, _key_sections(scope), compare, keys.library(wanted), wanted.sudo)
        yield from map(Deferred, steps)


def _key_verdict(scope: Scope) -> Commands:
    yield from deferred_failure(scope.host, "some users' keys are not as listed: see above")


def _filesystems(scope: Scope) -> list[WantedFilesystem]:
    return storage.wanted_filesystems(scope.site, scope.host.name, _Connected(scope))


def _written(scope: Scope) -> list[WantedFilesystem]:
    """The filesystems that this host is about to write to."""
    return [
        wanted
        for wanted in _filesystems(scope)
        if wanted.work or wanted.quotas or _holds_root(scope, wanted)
    ]


def _holds_root(scope: Scope, wanted: WantedFilesystem) -> bool:
    return is_within(scope.site.root, wanted.mount) and scope.installs


def _under_root(scope: Scope) -> list[WantedFilesystem]:
    return [replace(w, work={}, quotas={}) for w in _filesystems(scope) if _holds_root(scope, w)]


def _unwritten(scope: Scope) -> list[WantedFilesystem]:
    written = _written(scope)
    return [wanted for wanted in _filesystems(scope) if wanted not in written]


def _storage_sections(scope: Scope) -> list[Section]:
    return storage.sections(scope.site, scope.host.name, _Connected(scope))


def _storage_stage(name: str, chosen: Callable[[Scope], list[WantedFilesystem]]) -> Stage:
    def steps(scope: Scope) -> Commands:
        failures = []  # They come last, so that one absent filesystem holds up no other.
        for wanted in chosen(scope):
            for command in filesystem_steps(scope.host, wanted):
                if isinstance(command, Failure):
                    failures.append(command)
                else:
                    yield command
        if failures:
            yield Failure("\n".join(f.message for f in failures)) if failures[1:] else failures[0]

    def sections(scope: Scope) -> list[Section]:
        return [section for wanted in chosen(scope) for section in wanted.sections]

    return Stage(name, lambda scope: bool(chosen(scope)), steps, sections)


SYSTEM = Stage(
    "Set up accounts and packages",
    lambda s: bool(_system_sections(s)),
    _system_steps,
    _system_sections,
)
KEYS = Stage("Install users' keys", lambda s: bool(_key_sections(s)), _key_steps, _key_sections)
KEYS_VERDICT = Stage("Confirm users' keys", KEYS.applies, _key_verdict)
"""Comes last in a deploy with KEYS, so that one user's full home holds up no build."""
STORAGE = _storage_stage("Set up work folders and quotas", _written)
ROOT_MOUNT = _storage_stage("Verify the root's mount", _under_root)
MOUNTS = _storage_stage("Verify mounts", _unwritten)


def used(*stages: Stage) -> list[Stage]:
    """Those that the site has any use for. The answer is the same on every host."""
    site = site_of(ctx_host.get())
    has_accounts = site.users or site.groups or site.accounts.keys or site.system != System()
    on_accounts = (SYSTEM, KEYS, KEYS_VERDICT)
    return [s for s in stages if (has_accounts if s in on_accounts else site.filesystems)]
