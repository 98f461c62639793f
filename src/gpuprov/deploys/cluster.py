"""The deploys. Every host is given the same operations, so that pyinfra keeps their order."""

from collections.abc import Callable
from contextlib import suppress

from pyinfra.api import operation
from pyinfra.api.host import Host
from pyinfra.context import ctx_host

from gpuprov.connectors import skip_reason
from gpuprov.connectors.shell import RemoteError
from gpuprov.deploys.people import KEYS, KEYS_VERDICT, MOUNTS, ROOT_MOUNT, STORAGE, SYSTEM, used
from gpuprov.deploys.stages import COMPUTE, LOGIN, SOFTWARE, Stage
from gpuprov.facts.distant import observe_distant
from gpuprov.facts.observe import observe
from gpuprov.inventory import site_of
from gpuprov.operations.scope import Scope
from gpuprov.operations.step import Commands, failing_alone, warn_once
from gpuprov.probe.frame import Section


def gpu_env() -> None:
    """Everything. The nodes' own checks come last, so that a faulty node stops no build."""
    first, last = used(SYSTEM, KEYS, STORAGE), used(KEYS_VERDICT)
    apply(*first, *LOGIN, *SOFTWARE, *used(MOUNTS), *COMPUTE, *last)


def login() -> None:
    """Accounts, keys, conda, profiles and commands: all that needs no build."""
    apply(*used(SYSTEM, KEYS, ROOT_MOUNT), *LOGIN, *used(KEYS_VERDICT))


def compute() -> None:
    """The envs, and the proof of each node's profiles and GPUs."""
    apply(*used(ROOT_MOUNT), *SOFTWARE, *COMPUTE)


def user_sshd() -> None:
    """Users' authorized keys and sshd host keys, with the accounts that they belong to."""
    apply(*used(SYSTEM, KEYS, KEYS_VERDICT))


def storage() -> None:
    """Work folders and quotas, with the accounts that they belong to, and each node's mounts."""
    apply(*used(SYSTEM, STORAGE, MOUNTS))


def apply(*stages: Stage) -> None:
    host = ctx_host.get()
    scope = Scope(site_of(host), host)

    def sections_of(each: Host) -> list[Section]:
        own = Scope(scope.site, each)
        return [s for stage in stages if stage.applies(own) for s in stage.sections(own)]

    observe_distant(scope.site, host, sections_of)
    if host not in host.state.activated_hosts:
        return
    active = {stage: stage.applies(scope) for stage in stages}
    with suppress(RemoteError):  # The first operation to need an answer reports it.
        observe(host, sections_of(host))
    if reason := skip_reason(host):  # It may have turned busy since it connected.
        warn_once(host, f"Skipped: {reason}")
        return
    for stage in stages:
        _run(name=stage.name, steps=stage.steps if active[stage] else None, scope=scope)


@operation()
@failing_alone
def _run(steps: Callable[[Scope], Commands] | None, scope: Scope) -> Commands:
    if steps:
        yield from steps(scope)
