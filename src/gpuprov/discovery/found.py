"""One node, as it describes itself or, failing that, as Slurm describes it."""

from dataclasses import dataclass
from functools import cached_property, partial

from gpuprov.discovery.names import cpu_among
from gpuprov.hardware.gpu import Vendor
from gpuprov.hardware.lookup import SHIPPED, HardwareTables
from gpuprov.probe.slurm import SlurmNode
from gpuprov.probe.state import HARDWARE, NodeState
from gpuprov.resources.gpus.identity import bare_gpus, main_gpu, why_unidentified
from gpuprov.resources.slurm_includes.lines import LAYOUT as LAYOUT
from gpuprov.resources.slurm_includes.lines import slurm_type
from gpuprov.site.nodes import Gpu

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

    @cached_property
    def gpu(self) -> Gpu | None:
        """As a site file would declare it."""
        gpu_type = slurm_type(self.slurm)
        if self.state:
            gpu = main_gpu(self.state, self.tables)
            return gpu.model_copy(update={"type": gpu_type}) if gpu else None
        if not (self.slurm and self.slurm.gpus):
            return None
        card, count = self.tables.find_card(gpu_type or ""), self.slurm.gpu_count
        model = card.model if card else None
        return Gpu.model_construct(model=model, count=count, type=gpu_type).using(self.tables)

    @cached_property
    def is_bare(self) -> bool:
        """It has GPUs on its PCI bus, and no driver for them."""
        return bool(self.state and bare_gpus(self.state))

    @property
    def has_slurm_type(self) -> bool:
        """Whether Slurm has settled what jobs call its GPUs. A bare node may have no gres yet."""
        return bool(self.slurm and (self.slurm.gpus or not self.is_bare))

    @property
    def vendor(self) -> Vendor | None:
        return self.gpu.vendor if self.gpu else None

    @property
    def driver(self) -> str | None:
        return self.state.target.driver if self.state and self.gpu and not self.is_bare else None

    @property
    def glibc(self) -> str | None:
        return self.state.os.glibc if self.state else None


def found(
    name: str, answer: NodeState | str, slurm: SlurmNode | None, tables: HardwareTables = SHIPPED
) -> Found:
    """`answer` may be why there is none."""
    node = partial(Found, name, tables=tables)
    if isinstance(answer, str):
        return node(slurm, unread=answer)
    if why := why_unidentified(answer):
        # What Slurm says must not put GPUs of an unknown PCI id in a known card's class.
        return node(None if bare_gpus(answer) else slurm, unread=why)
    if slurm and slurm.gpus and not main_gpu(answer, tables):
        return node(slurm, unread="it shows none of the GPUs that Slurm offers")
    return node(slurm, answer)
