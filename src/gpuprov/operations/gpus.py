"""Making sure that a node's GPUs work, and are what they should be."""

from gpuprov.connectors.probe_cache import tables_of
from gpuprov.operations.define import checked, manages
from gpuprov.pyinfra_internals import current_host
from gpuprov.resources import Resource
from gpuprov.resources.gpus.resource import Hardware
from gpuprov.site.nodes import LOCAL, NodeClass


@manages("gpus")
def verified(
    model: str | None = None,
    count: int | None = None,
    driver: str | None = None,
    arch: str | None = None,
) -> list[Resource]:
    """Fail this host unless it has working GPUs, as described. Changes nothing.

    + model: such as `A100` or `RTX 2080 Ti`
    + count: how many GPUs
    + driver: a version, or its first numbers, such as `535`
    + arch: such as `sm_80` or `gfx90a`

    **Example:**

    .. code:: python

        gpus.verified(name="Four A100s work", model="A100", count=4, driver="535")
    """
    gpu, version = {"model": model, "count": count, "arch": arch}, driver and str(driver)
    spec = checked(NodeClass, nodes=LOCAL, gpu=gpu, driver=version)
    return [Hardware(None, spec.using(tables_of(current_host())))]
