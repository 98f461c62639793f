"""Making sure that a node's GPUs work, and are what they should be."""

from collections.abc import Generator, Iterator

from pydantic import ValidationError
from pyinfra import host
from pyinfra.api import operation
from pyinfra.context import ctx_host

from gpuprov.connectors.shell import RemoteError
from gpuprov.facts.observe import observe_hardware, tables_of
from gpuprov.findings import Finding, Unchecked, sentence
from gpuprov.operations.step import Failure, failure_unless_skipped, warn_once
from gpuprov.resources.gpus.hardware import check_hardware
from gpuprov.site.nodes import NodeClass


@operation()
def verified(
    model: str | None = None,
    count: int | None = None,
    driver: str | None = None,
    arch: str | None = None,
) -> Generator[Failure, None, None]:
    """Fail this host unless it has working GPUs, as described. Changes nothing.

    + model: such as `A100` or `RTX 2080 Ti`
    + count: how many GPUs
    + driver: a version, or its first numbers, such as `535`
    + arch: such as `sm_80` or `gfx90a`

    **Example:**

    .. code:: python

        gpus.verified(name="Four A100s work", model="A100", count=4, driver="535")
    """
    gpu = {"model": model, "count": count, "arch": arch}
    described = {"nodes": "node", "gpu": gpu, "driver": None if driver is None else str(driver)}
    try:
        spec = NodeClass.model_validate(described).using(tables_of(host))
    except ValidationError as error:
        yield Failure("\n".join(f"{e['loc'][-1]}: {e['msg']}" for e in error.errors()))
    else:
        yield from hardware_failures(None, spec)


def hardware_failures(class_name: str | None, spec: NodeClass) -> Iterator[Failure]:
    """Where this host's CPU, glibc, GPUs or driver do not suit its class. Warnings are logged."""
    try:
        state = observe_hardware(host)
    except RemoteError as error:
        yield from failure_unless_skipped(f"the node could not be probed: {error}")
        return
    errors = []
    for outcome in check_hardware(host.name, class_name, spec, state):
        match outcome:
            case Finding(severity="error"):
                errors.append(f"{sentence(outcome)}. {outcome.fix}")
            case Finding(severity="warning"):
                warn_once(ctx_host.get(), f"{sentence(outcome)}. {outcome.fix}")
            case Unchecked():
                warn_once(ctx_host.get(), f"{outcome.check} is unchecked: {outcome.reason}")
    if errors:
        yield Failure("\n".join(errors))
