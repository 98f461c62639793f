"""The hardware that one build must run on."""

from dataclasses import dataclass

from gpuprov.hardware.cpu import CONDA_PLATFORMS, family
from gpuprov.hardware.gpu import Vendor, vendor_of


@dataclass(frozen=True)
class Target:
    """One class of node, or the lowest of several. None stands for unknown."""

    cpu: str | None = None
    glibc: str | None = None
    gpus: tuple[str, ...] | None = None
    """GPU architectures, such as `sm_75` or `gfx90a`; empty where there is no GPU."""
    driver: str | None = None
    cuda: str | None = None
    """The newest CUDA that the NVIDIA driver supports in full."""

    @property
    def platform(self) -> str | None:
        return CONDA_PLATFORMS.get(family(self.cpu)) if self.cpu else None

    @property
    def gpu_vendor(self) -> Vendor | None:
        return vendor_of(self.gpus[0]) if self.gpus else None
