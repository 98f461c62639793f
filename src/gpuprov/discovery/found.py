"""One node, as it describes itself or, failing that, as Slurm describes it."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

from gpuprov.discovery.names import cpu_among
from gpuprov.hardware.gpu import Vendor
from gpuprov.hardware.lookup import SHIPPED, HardwareTables
from gpuprov.probe.gpus import Gpu as SeenGpu
from gpuprov.probe.parts import section_of_parts
from gpuprov.probe.slurm import SlurmNode
from gpuprov.probe.state import HARDWARE, NodeState
from gpuprov.site.nodes import Gpu

LAYOUT = section_of_parts("layout")
SECTIONS = (*HARDWARE, LAYOUT)


@dataclass(frozen=True)
class Found:
    name: str
    slurm: SlurmNode | None = None
    state: NodeState | None = None
    """None where its hardware could not be read, and `unread` says why."""
    unread: str = ""
    tables: HardwareTables = SHIPPED

    @property
    def cpu(self) -> str | None:
        if self.state:
            return self.state.cpu.microarch
        return cpu_among(self.slurm.features) if self.slurm else None

    @property
    def gpu(self) -> Gpu | None:
        """As a site file would declare it. Of several models, the node is known by its main one."""
        gpu_type = slurm_type(self.slurm)
        if self.state:
            models = Counter(_identity(gpu, self.tables) for gpu in _largest_first(self.state))
            if not models:
                return None
            (model, arch), count = models.most_common(1)[0]
            gpu = Gpu.model_construct(model=model, count=count, type=gpu_type, arch=arch)
            return gpu.using(self.tables)
        if not (self.slurm and self.slurm.gpus):
            return None
        card, count = self.tables.find_card(gpu_type or ""), self.slurm.gpu_count
        model = card.model if card else None
        return Gpu.model_construct(model=model, count=count, type=gpu_type).using(self.tables)

    @property
    def vendor(self) -> Vendor | None:
        return self.gpu.vendor if self.gpu else None

    @property
    def driver(self) -> str | None:
        return self.state.target.driver if self.state and self.gpu else None

    @property
    def glibc(self) -> str | None:
        return self.state.os.glibc if self.state else None


def found(
    name: str, answer: NodeState | str, slurm: SlurmNode | None, tables: HardwareTables = SHIPPED
) -> Found:
    """`answer` may be why there is none. A broken driver must not make a node a CPU node."""
    node = partial(Found, name, slurm, tables=tables)
    if isinstance(answer, str):
        return node(unread=answer)
    stack = answer.stack()
    if not answer.cpu.microarch:
        return node(unread="/proc/cpuinfo could not be read")
    if stack.problem and stack.status != "ok":
        return node(unread=stack.problem.reason)
    if not stack.gpus and slurm and slurm.gpus:
        return node(unread="it shows none of the GPUs that Slurm offers")
    return node(answer)


def slurm_type(slurm: SlurmNode | None) -> str | None:
    """The word by which jobs ask for the node's GPUs. MIG gives a node several, and so none."""
    if slurm is None:
        return None
    types = {gres.type for gres in slurm.gpus if gres.type}
    types = types or {word[4:] for word in slurm.features if word.startswith("gpu=")}
    return types.pop() if len(types) == 1 else None


def _largest_first(state: NodeState) -> list[SeenGpu]:
    """So that a tie does not go to the card that drives the display."""
    return sorted(state.stack().gpus, key=lambda gpu: -(gpu.memory_mib or 0))


def _identity(gpu: SeenGpu, tables: HardwareTables) -> tuple[str | None, str | None]:
    """The tables' name, or else the node's own name for it and its architecture."""
    by_id = tables.card_by_pci_id(gpu.vendor, gpu.device_id)
    by_name = tables.find_card(gpu.model or "")
    # Some models share a PCI id, and some AMD names hold two models, as MI250X/MI250 does.
    names_both = by_id and by_name and "/" in (gpu.model or "")
    card = by_id if names_both else by_name or by_id
    return (card.model, None) if card and gpu.arch in (None, card.arch) else (gpu.model, gpu.arch)
