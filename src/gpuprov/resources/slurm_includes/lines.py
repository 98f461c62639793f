"""A node's lines of slurm.conf and gres.conf. `discover` prints them, and a deploy writes them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from gpuprov.probe.gpus import devices_among
from gpuprov.probe.parts import Parts, section_of_parts
from gpuprov.probe.slurm import SlurmNode
from gpuprov.probe.state import NodeState
from gpuprov.resources.gpus.identity import bare_gpus, main_gpu
from gpuprov.site import Site
from gpuprov.site.nodes import Gpu, NodeClass, by_value, fold

LAYOUT = section_of_parts("layout")

# Slurm drains a node that has less than its RealMemory, and a new kernel may leave a little less.
_MEMORY_SHARE = 0.97


@dataclass(frozen=True)
class NodeLines:
    """For one of the site's nodes, whose `state` has LAYOUT. Each is what follows NodeName=."""

    site: Site
    name: str
    state: NodeState
    slurm: SlurmNode | None

    @cached_property
    def gpu(self) -> Gpu | None:
        return main_gpu(self.state, self.site.hardware)

    @cached_property
    def is_bare(self) -> bool:
        return bool(bare_gpus(self.state))

    @property
    def awaits_device_files(self) -> bool:
        """AMD's render nodes are numbered by the driver, in a way that the bus does not tell."""
        return self.is_bare and self._is_amd

    @property
    def partition(self) -> str | None:
        """The one that the site wants the node in, if Slurm does not have it there."""
        wanted = self._spec.partition or (self.site.scheduler and self.site.scheduler.partition)
        return wanted if wanted and not (self.slurm and wanted in self.slurm.partitions) else None

    def slurm_conf(self, features: Sequence[str] = ()) -> str:
        """`features` are any to keep beside gpuprov's own."""
        return " ".join(self._node(features))

    def gres_conf(self) -> str | None:
        return " ".join(self._gres(self.gpu)) if self.gpu and self.site.has_gres else None

    def _node(self, kept: Sequence[str]) -> Iterator[str]:
        rows = re.findall(r"(?m)^(\d+),(\d+),(\d+)$", Parts(self.state.reading(LAYOUT))["lscpu"])
        if rows:
            sockets, cores = len({row[2] for row in rows}), len({row[1:] for row in rows})
            cores, threads = cores // sockets, len(rows) // cores
            yield f"CPUs={sockets * cores * threads} Sockets={sockets}"
            yield f"CoresPerSocket={cores} ThreadsPerCore={threads}"
        if memory := self.state.os.memory_mib:
            yield f"RealMemory={int(memory * _MEMORY_SHARE) // 256 * 256}"
        site, gpu_type = self.site, self._type
        by_feature = gpu_type and site.scheduler and site.scheduler.gpu_request == "feature"
        own = [site.arch_of(site.class_of[self.name]), f"gpu={gpu_type}" if by_feature else ""]
        yield f"Features={','.join(dict.fromkeys(filter(None, [*kept, *own])))}"
        if self.gpu and site.has_gres:
            if gpu_type and self._mig_devices is None:
                yield f"Gres=gpu:{gpu_type}:{self.gpu.count}"
            else:
                count = self._mig_devices
                yield f"Gres=gpu:{self._cards if count is None else count}"
        if not rows:
            yield "# lscpu is missing: take the CPUs from slurmd -C"

    def _gres(self, gpu: Gpu) -> Iterator[str]:
        files = self._device_files(gpu)
        if self._mig_devices is not None or len(files) != gpu.count:
            # The files are those of MIG devices, or of several models, or are yet to be numbered.
            yield f"AutoDetect={'rsmi' if self._is_amd else 'nvml'}"
            return
        yield "Name=gpu"
        if self._type:
            yield f"Type={self._type}"
        folder = files[0].rpartition("/")[0]
        yield f"File={folder}/{fold(file.rpartition('/')[2] for file in files)}"
        if self._is_amd:
            # By default a job also gets CUDA_VISIBLE_DEVICES, by which HIP would filter again.
            yield "Flags=amd_gpu_env"

    def _device_files(self, gpu: Gpu) -> list[str]:
        pattern = r"(?m)^/dev/dri/renderD\d+$" if self._is_amd else r"(?m)^/dev/nvidia\d+$"
        files = re.findall(pattern, Parts(self.state.reading(LAYOUT))["devices"])
        if self._is_amd or len(files) == gpu.count:
            return files
        # NVIDIA's are made on first use, and are numbered from 0 over all its GPUs on the bus.
        return [f"/dev/nvidia{minor}" for minor in range(len(self.state.on_bus("nvidia")))]

    @cached_property
    def _mig_devices(self) -> int | None:
        """None where MIG is off. A node in service counts as it is, since jobs use its devices."""
        declared = self._spec.install.mig if self._spec.install else None
        if declared is not None and (self.is_bare or not self.slurm):
            return self._cards * len(declared) or None
        has_mig = any(gpu.mig is not None for gpu in self.state.gpus)
        return devices_among(self.state.stack().gpus) if has_mig else None

    @property
    def _cards(self) -> int:
        return len(bare_gpus(self.state) or self.state.stack().gpus)

    @property
    def _is_amd(self) -> bool:
        return bool(self.gpu and self.gpu.vendor == "amd")

    @property
    def _spec(self) -> NodeClass:
        return self.site.compute[self.site.class_of[self.name]]

    @property
    def _type(self) -> str | None:
        declared = self._spec.gpu.type if self._spec.gpu else None
        return declared or (slurm_type(self.slurm) if self.gpu else None)


def slurm_type(slurm: SlurmNode | None) -> str | None:
    """The word by which jobs ask for the node's GPUs. MIG gives a node several, and so none."""
    if slurm is None:
        return None
    types = {gres.type for gres in slurm.gpus if gres.type}
    types = types or {word[4:] for word in slurm.features if word.startswith("gpu=")}
    return types.pop() if len(types) == 1 else None


def folded(settings: Iterable[tuple[str, str]]) -> list[str]:
    """One line for all the nodes that have the same settings."""
    return [f"NodeName={fold(names)} {text}" for text, names in by_value(settings).items()]


def partition_advice(nodes: Iterable[NodeLines]) -> list[str]:
    lacking = by_value((node.name, node.partition) for node in nodes if node.partition)
    return [f"Add {fold(n)} to the Nodes of PartitionName={name}" for name, n in lacking.items()]
