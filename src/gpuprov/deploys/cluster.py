"""The deploys. Every host is given the same operations, so that pyinfra keeps their order."""

from collections.abc import Callable
from contextlib import suppress

from pyinfra.api import operation
from pyinfra.context import ctx_host

from gpuprov.connectors import skip_reason
from gpuprov.connectors.shell import RemoteError
from gpuprov.deploys.stages import COMPUTE, LOGIN, SOFTWARE, Stage
from gpuprov.facts.observe import observe
from gpuprov.inventory import site_of
from gpuprov.operations.scope import Scope
from gpuprov.operations.step import Commands, failing_alone


def gpu_env() -> None:
    """Everything. The nodes' own checks come last, so that a faulty node stops no build."""
    apply(*LOGIN, *SOFTWARE, *COMPUTE)


def login() -> None:
    """Conda, profiles and commands: all that needs no compute node."""
    apply(*LOGIN)


def compute() -> None:
    """The envs, and the proof of each node's profiles and GPUs."""
    apply(*SOFTWARE, *COMPUTE)


def apply(*stages: Stage) -> None:
    host = ctx_host.get()
    if skip_reason(host):
        return
    scope = Scope(site_of(host), host)
    active = {stage: stage.applies(scope) for stage in stages}
    with suppress(RemoteError):  # The first operation to need an answer reports it.
        observe(host, [s for stage in stages if active[stage] for s in stage.sections(scope)])
    for stage in stages:
        _run(name=stage.name, steps=stage.steps if active[stage] else None, scope=scope)


@operation()
@failing_alone
def _run(steps: Callable[[Scope], Commands] | None, scope: Scope) -> Commands:
    if steps:
        yield from steps(scope)
