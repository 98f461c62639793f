"""A node's readings as typed state. Each view is parsed on first use, and none raises."""

from collections.abc import Mapping
from functools import cached_property

from gpuprov.hardware.gpu import Vendor
from gpuprov.hardware.lookup import SHIPPED, HardwareTables
from gpuprov.hardware.target import Target
from gpuprov.probe.amd import Amd, parse_amd
from gpuprov.probe.cpu import Cpu, parse_cpu
from gpuprov.probe.frame import Reading, Section
from gpuprov.probe.gpus import Gpu
from gpuprov.probe.mounts import MOUNTS, Mount, parse_mounts
from gpuprov.probe.nvidia import Nvidia, parse_nvidia
from gpuprov.probe.parts import Parts, section_of_parts
from gpuprov.probe.system import Os, PciGpu, has_nvswitch, parse_os, parse_pci
from gpuprov.probe.toolkits import cuda_toolkits, rocm_toolkits

# What can hang has a section of its own, so that the rest of the node is still reported.
SYSTEM = section_of_parts("system", sysroot="")
NVIDIA = section_of_parts("nvidia", sysroot="")
AMD = section_of_parts("amd", sysroot="")
TOOLKITS = section_of_parts("toolkits", sysroot="")
HARDWARE: tuple[Section, ...] = (SYSTEM, NVIDIA, AMD, TOOLKITS)

NOT_ASKED = Reading("error", None, "the node was not asked")


class NodeState:
    def __init__(self, readings: Mapping[str, Reading], tables: HardwareTables = SHIPPED) -> None:
        self.readings, self.tables = readings, tables

    def reading(self, section: Section) -> Reading:
        return self.readings.get(section.name, NOT_ASKED)

    @cached_property
    def cpu(self) -> Cpu:
        return parse_cpu(self._system)

    @cached_property
    def os(self) -> Os:
        return parse_os(self._system)

    @cached_property
    def nvidia(self) -> Nvidia:
        toolkits = cuda_toolkits(Parts(self.reading(TOOLKITS)))
        return parse_nvidia(self.reading(NVIDIA), self.on_bus("nvidia"), toolkits, self.tables)

    @cached_property
    def amd(self) -> Amd:
        toolkits = rocm_toolkits(Parts(self.reading(TOOLKITS)))
        return parse_amd(self.reading(AMD), self.on_bus("amd"), toolkits, self.tables)

    @cached_property
    def mounts(self) -> dict[str, Mount] | None:
        """Needs the section MOUNTS, which is not among HARDWARE."""
        return parse_mounts(self.reading(MOUNTS))

    @property
    def gpus(self) -> tuple[Gpu, ...]:
        return self.nvidia.gpus + self.amd.gpus

    def on_bus(self, vendor: Vendor) -> tuple[PciGpu, ...]:
        return tuple(gpu for gpu in parse_pci(self._system, self.tables) if gpu.vendor == vendor)

    @property
    def has_nvswitch(self) -> bool:
        return has_nvswitch(self._system)

    @property
    def idle_nvidia_tools(self) -> bool:
        """nvidia-smi is installed with no GPU, as on a CPU node with the GPU nodes' image."""
        problem = self.nvidia.problem
        finds_nothing = problem is not None and problem.cause in ("not-loaded", "no-devices")
        return finds_nothing and "pci" in self._system and not self.on_bus("nvidia")

    def stack(self, vendor: Vendor | None = None) -> Nvidia | Amd:
        """A vendor's driver and GPUs; by default, those that jobs here compute on.

        Beside an NVIDIA GPU, an AMD one is taken for the CPU's own graphics.
        """
        if vendor is None:
            vendor = "amd" if self.nvidia.status == "absent" or self.idle_nvidia_tools else "nvidia"
        return self.nvidia if vendor == "nvidia" else self.amd

    @cached_property
    def target(self) -> Target:
        stack = self.stack()
        archs = sorted({gpu.arch or "" for gpu in stack.gpus})
        known = stack.status == "absent" or (archs and all(archs))
        cuda = self.nvidia.cuda or self.tables.native_cuda(self.nvidia.driver or "")
        return Target(
            cpu=self.cpu.microarch,
            glibc=self.os.glibc,
            gpus=tuple(archs) if known else None,
            driver=stack.driver if stack.status != "absent" else None,
            cuda=cuda if stack is self.nvidia else None,
        )

    @cached_property
    def _system(self) -> Parts:
        return Parts(self.reading(SYSTEM))
