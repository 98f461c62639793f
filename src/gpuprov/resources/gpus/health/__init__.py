"""Whether a node's GPUs and InfiniBand links are well, from readings that need no root."""

from collections.abc import Iterator

from gpuprov.findings import Finding, Outcome, Passed, Unchecked
from gpuprov.hardware.gpu import Vendor
from gpuprov.probe.frame import Section
from gpuprov.probe.gpus import cards_among, pci_address
from gpuprov.probe.infiniband import INFINIBAND
from gpuprov.probe.slurm import SlurmNode
from gpuprov.probe.state import HARDWARE, NodeState
from gpuprov.resources.gpus.hardware import VENDOR_NAMES, check_drivers
from gpuprov.resources.gpus.health.amd import check_amd
from gpuprov.resources.gpus.health.gres import check_gres
from gpuprov.resources.gpus.health.infiniband import check_infiniband
from gpuprov.resources.gpus.health.nvidia import check_nvidia
from gpuprov.resources.gpus.health.nvlink import check_nvlink
from gpuprov.resources.gpus.health.probe import GPU_HEALTH, KERNEL_LOG
from gpuprov.resources.gpus.health.xid import check_xids

HEALTH: tuple[Section, ...] = (*HARDWARE, KERNEL_LOG, GPU_HEALTH, INFINIBAND)
"""The sections that `check_health` needs."""


def check_health(
    node: str, state: NodeState, slurm_node: SlurmNode | None = None, has_gres: bool = True
) -> Iterator[Outcome]:
    """Needs no site file: `check_hardware` compares a node with that."""
    yield from check_drivers(node, state)
    for vendor in VENDOR_NAMES:
        yield from _check_count(node, vendor, state)
    if state.nvidia.conditions:
        yield from check_nvidia(node, state.nvidia)
        yield from check_nvlink(node, state.nvidia.gpus, state.reading(GPU_HEALTH))
    if state.stack() is state.nvidia:
        yield from check_xids(node, state.reading(KERNEL_LOG), slurm_node)
    if state.amd.status == "ok":
        yield from check_amd(node, state.amd, state.reading(GPU_HEALTH), state.tables)
    yield from check_infiniband(node, state.readings.get(INFINIBAND.name))
    if slurm_node and has_gres:
        yield from check_gres(node, state, slurm_node)


def _check_count(node: str, vendor: Vendor, state: NodeState) -> Iterator[Outcome]:
    stack = state.stack(vendor)
    if stack.status != "ok":
        return
    if hidden := sum(gpu.hidden for gpu in stack.gpus):
        reason = (
            f"{hidden} of {len(stack.gpus)} GPUs are hidden from this login, as Slurm does "
            "outside a job. Run the check as root, or in a job that holds them."
        )
        yield Unchecked((node,), f"{vendor}.hidden", reason)
    check, on_bus = f"{vendor}.count", state.on_bus(vendor)
    if not on_bus:
        yield Unchecked((node,), check, "the PCI bus lists no GPU to compare with")
    elif (working := cards_among(stack.gpus)) >= len(on_bus):
        yield Passed((node,), check)
    else:
        buses = {gpu.bus for gpu in stack.gpus}
        missing = [gpu.bus for gpu in on_bus if pci_address(gpu.bus) not in buses]
        where = "" if None in buses else f", and lacks {', '.join(missing)}"
        actual = f"the {VENDOR_NAMES[vendor]} driver has {working} GPUs{where}"
        fix = "Look for the missing GPU in dmesg, then drain the node and power it off and on."
        yield Finding((node,), check, "error", f"{len(on_bus)}, as on the PCI bus", actual, fix)
