"""Lines of slurm.conf and gres.conf for new nodes."""

import re
from collections.abc import Iterable, Iterator, Sequence

from gpuprov.discovery.found import LAYOUT, Found
from gpuprov.probe.gpus import devices_among
from gpuprov.probe.parts import Parts
from gpuprov.probe.state import NodeState
from gpuprov.site import Site
from gpuprov.site.nodes import by_value, fold

# Slurm drains a node that has less than its RealMemory, and a new kernel may leave a little less.
_MEMORY_SHARE = 0.97


def slurm_conf(site: Site, nodes: Sequence[Found]) -> list[str]:
    """`site` lists the nodes. Those that were not read get no line."""
    lines = _folded((n.name, " ".join(_node(site, n, n.state))) for n in nodes if n.state)
    default = site.scheduler.partition if site.scheduler else None
    lacking = []
    for node in nodes:
        partition = site.compute[site.class_of[node.name]].partition or default
        if node.state and partition and not (node.slurm and partition in node.slurm.partitions):
            lacking.append((node.name, partition))
    for partition, names in by_value(lacking).items():
        lines.append(f"# Add {fold(names)} to the Nodes of PartitionName={partition}")
    return lines


def gres_conf(site: Site, nodes: Sequence[Found]) -> list[str]:
    with_gpus = [(node, node.state) for node in nodes if node.state and node.gpu]
    return _folded((node.name, " ".join(_gres(site, node, state))) for node, state in with_gpus)


def _node(site: Site, node: Found, state: NodeState) -> Iterator[str]:
    rows = re.findall(r"(?m)^(\d+),(\d+),(\d+)$", Parts(state.reading(LAYOUT))["lscpu"])
    if rows:
        sockets, cores = len({row[2] for row in rows}), len({row[1:] for row in rows})
        cores, threads = cores // sockets, len(rows) // cores
        yield f"CPUs={sockets * cores * threads} Sockets={sockets}"
        yield f"CoresPerSocket={cores} ThreadsPerCore={threads}"
    if state.os.memory_mib:
        yield f"RealMemory={int(state.os.memory_mib * _MEMORY_SHARE) // 256 * 256}"
    gpu_type = _type(site, node)
    by_feature = gpu_type and site.scheduler and site.scheduler.gpu_request == "feature"
    features = [site.arch_of(site.class_of[node.name]), f"gpu={gpu_type}" if by_feature else ""]
    features = [*(node.slurm.features if node.slurm else ()), *features]
    yield f"Features={','.join(dict.fromkeys(filter(None, features)))}"
    if node.gpu:
        count = devices_among(state.stack().gpus)
        typed = gpu_type and not _has_mig(state)
        yield f"Gres=gpu:{gpu_type}:{node.gpu.count}" if typed else f"Gres=gpu:{count}"
    if not rows:
        yield "# lscpu is missing: take the CPUs from slurmd -C"


def _gres(site: Site, node: Found, state: NodeState) -> Iterator[str]:
    amd = node.vendor == "amd"
    pattern = r"(?m)^/dev/dri/renderD\d+$" if amd else r"(?m)^/dev/nvidia\d+$"
    files = re.findall(pattern, Parts(state.reading(LAYOUT))["devices"])
    if _has_mig(state) or not node.gpu or len(files) != node.gpu.count:
        # The files are those of MIG devices, or of several models, or are yet to be made.
        yield f"AutoDetect={'rsmi' if amd else 'nvml'}"
        return
    yield "Name=gpu"
    if gpu_type := _type(site, node):
        yield f"Type={gpu_type}"
    folder = files[0].rpartition("/")[0]
    yield f"File={folder}/{fold(file.rpartition('/')[2] for file in files)}"
    if amd:
        # By default a job also gets CUDA_VISIBLE_DEVICES, by which HIP would filter a second time.
        yield "Flags=amd_gpu_env"


def _type(site: Site, node: Found) -> str | None:
    gpu = site.compute[site.class_of[node.name]].gpu
    return (gpu.type if gpu else None) or (node.gpu.type if node.gpu else None)


def _has_mig(state: NodeState) -> bool:
    return any(gpu.mig is not None for gpu in state.gpus)


def _folded(settings: Iterable[tuple[str, str]]) -> list[str]:
    return [f"NodeName={fold(names)} {text}" for text, names in by_value(settings).items()]
