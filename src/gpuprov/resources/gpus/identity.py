"""Which GPUs a node has: as its driver says, or as its PCI bus does where there is no driver."""

from collections import Counter

from gpuprov.hardware.gpu import Vendor
from gpuprov.hardware.lookup import HardwareTables
from gpuprov.probe.gpus import Gpu
from gpuprov.probe.state import NodeState
from gpuprov.resources.gpus.hardware import VENDOR_NAMES
from gpuprov.site.nodes import Gpu as DeclaredGpu


def bare_gpus(state: NodeState) -> list[Gpu]:
    """The GPUs of the node's main PCI id, if they have no driver. Any other drives a display."""
    on_bus = [
        Gpu(vendor, *state.tables.identify(vendor, gpu.device_id), None, gpu.bus, gpu.device_id)
        for vendor in VENDOR_NAMES
        for gpu in state.on_bus(vendor)
    ]
    counts = Counter(gpu.device_id for gpu in on_bus)
    main = max(on_bus, key=lambda gpu: (counts[gpu.device_id], bool(gpu.arch)), default=None)
    if not main or state.nvidia.gpus or not _lacks_driver(state, main.vendor):
        return []
    return [g for g in on_bus if (g.model or g.device_id) == (main.model or main.device_id)]


def main_gpu(state: NodeState, tables: HardwareTables) -> DeclaredGpu | None:
    """As a site file would declare it. Of several models, the node is known by its main one."""
    # Largest first, so that a tie does not go to the card that drives the display.
    gpus = sorted(bare_gpus(state) or state.stack().gpus, key=lambda gpu: -(gpu.memory_mib or 0))
    if not gpus:
        return None
    (model, arch), count = Counter(_identity(gpu, tables) for gpu in gpus).most_common(1)[0]
    return DeclaredGpu.model_construct(model=model, count=count, arch=arch).using(tables)


def why_unidentified(state: NodeState) -> str | None:
    """Why the node's hardware cannot be told. A broken driver must not make it a CPU node."""
    if not state.cpu.microarch:
        return "/proc/cpuinfo could not be read"
    if bare := bare_gpus(state):
        return None if bare[0].arch else _unknown_id(bare[0])
    stack = state.stack()
    return stack.problem.reason if stack.problem and stack.status != "ok" else None


def bus_matches(bare: list[Gpu], declared: DeclaredGpu) -> bool:
    """Whether these could be the declared GPUs. Some models share a PCI id."""
    gpu = bare[0]
    card = declared.tables.find_card(declared.model or declared.type or "")
    is_model = gpu.device_id in card.pci_ids if card else not declared.model
    return is_model and declared.arch in (None, gpu.arch) and declared.count in (None, len(bare))


def _lacks_driver(state: NodeState, vendor: Vendor) -> bool:
    stack = state.stack(vendor)
    if stack.status != "error" or not stack.problem:
        return False
    # A new system loads the kernel's own amdgpu, which has no version, and keeps users out of it.
    is_untouched = vendor == "amd" and not (state.amd.driver or state.amd.rocm)
    is_closed = stack.problem.cause in ("denied", "no-devices", "no-kfd")
    return stack.problem.cause in ("not-installed", "not-loaded") or (is_untouched and is_closed)


def _unknown_id(gpu: Gpu) -> str:
    vendor_id, arch = ("1002", "gfxNNN") if gpu.vendor == "amd" else ("10de", "sm_NN")
    row = f"{{MODEL: {{arch: {arch}, pci: [{gpu.device_id}]}}}}"
    return (
        f"it has no driver, and the tables lack its {VENDOR_NAMES[gpu.vendor]} GPU, PCI id "
        f"{vendor_id}:{gpu.device_id}. Add `tables: {{gpus: {row}}}` to the site file"
    )


def _identity(gpu: Gpu, tables: HardwareTables) -> tuple[str | None, str | None]:
    """The tables' name, or else the node's own name for it and its architecture."""
    by_id = tables.card_by_pci_id(gpu.vendor, gpu.device_id)
    by_name = tables.find_card(gpu.model or "")
    # Some models share a PCI id, and some AMD names hold two models, as MI250X/MI250 does.
    names_both = by_id and by_name and "/" in (gpu.model or "")
    card = by_id if names_both else by_name or by_id
    return (card.model, None) if card and gpu.arch in (None, card.arch) else (gpu.model, gpu.arch)
