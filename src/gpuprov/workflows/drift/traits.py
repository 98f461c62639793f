"""A node as named values in words, to hold against its peers or its past."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from gpuprov.probe.infiniband import INFINIBAND, parse_infiniband
from gpuprov.probe.mounts import MOUNTS, parse_mounts
from gpuprov.probe.slurm import SlurmNode
from gpuprov.probe.state import TOOLKITS, NodeState
from gpuprov.resources.gpus.scheduler import describe_gres
from gpuprov.resources.profiles.probe import parse_profile
from gpuprov.resources.root.probe import Installed

MEMORY_TOLERANCE = 0.02
"""Firmware and kernel keep a little more on one node than on the next."""

SUBJECTS = {
    "cpu": "CPU",
    "os": "OS",
    "driver": "GPU driver",
    "vbios": "VBIOS",
    "gpu.model": "GPU model",
    "gpu.count": "GPU count",
    "mig": "MIG",
    "cuda": "CUDA toolkit",
    "rocm": "ROCm",
    "infiniband": "active InfiniBand ports:",
    "slurm.features": "Slurm's features",
    "slurm.gres": "Slurm's gres",
}

# Mounts that come and go with logins, jobs and containers.
_PASSING = ("/proc/", "/sys/", "/dev/", "/run/", "/snap/", "/tmp/", "/var/lib/", "/var/spool/")
_PASSING_TYPES = ("squashfs", "nsfs", "fuse")


@dataclass(frozen=True, eq=False)
class Traits:
    values: Mapping[str, str]
    complete: tuple[str, ...] = ()
    """The kinds of key, such as `mount`, of which the node has no more than these."""

    def get(self, key: str) -> str | None:
        """None where it is not known."""
        return self.values.get(key, "none" if key.partition(" ")[0] in self.complete else None)


def subject(key: str) -> str:
    return SUBJECTS.get(key, f"{key}:" if " " in key else key)


def same(key: str, one: str, other: str) -> bool:
    if key != "memory":
        return one == other
    low, high = sorted((mebibytes(one), mebibytes(other)))
    return high - low <= high * MEMORY_TOLERANCE


def mebibytes(memory: str) -> int:
    return int(memory.removesuffix(" MiB"))


def node_traits(state: NodeState, slurm: SlurmNode | None) -> Traits:
    cpu, system = state.cpu, state.os
    values = {
        "cpu": cpu.microarch and cpu.microarch + (f" ({cpu.model})" if cpu.model else ""),
        "memory": system.memory_mib and f"{system.memory_mib} MiB",
        "kernel": system.kernel,
        "os": system.distribution,
        "glibc": system.glibc,
        **_gpu_traits(state),
        **_mount_traits(state),
    }
    if state.reading(TOOLKITS).status == "ok":
        values["cuda"] = _listed(toolkit.version for toolkit in state.nvidia.toolkits) or "none"
        values["rocm"] = _listed(toolkit.version for toolkit in state.amd.toolkits) or "none"
    for name, reading in state.readings.items():
        if name.startswith("profile ") and not (loaded := parse_profile(reading)).problem:
            values[name] = ", ".join(loaded.modules) or "no modules"
    if slurm:
        values["slurm.features"] = ",".join(sorted(slurm.features)) or "none"
        values["slurm.gres"] = describe_gres(slurm) or "none"
    complete = [] if state.mounts is None else ["mount"]
    if (rates := _active_rates(state)) is not None:
        values["infiniband"] = rates
        complete.append("infiniband")
    known = {key: value for key, value in values.items() if value}
    return Traits(known, tuple(complete))


def root_traits(installed: Installed) -> Traits:
    if installed.problem:
        return Traits({})
    values = {"conda base": installed.conda or "none"}
    values |= {f"env {label}": f"generation {e.generation}" for label, e in installed.envs.items()}
    values |= {f"file {path}": f"sha256 {sha[:12]}" for path, sha in installed.sha256.items()}
    return Traits(values, ("env", "file"))


def _gpu_traits(state: NodeState) -> dict[str, str | None]:
    """A broken driver is a finding already, and what it says of its GPUs is not to be trusted."""
    stack = state.stack()
    if stack.status not in ("ok", "absent"):
        return {}
    gpus = stack.gpus
    traits = {"gpu.count": str(len(gpus)), "driver": stack.driver if gpus else None}
    if all(gpu.model for gpu in gpus):
        traits["gpu.model"] = _listed(gpu.model or "" for gpu in gpus)
    if gpus and all(gpu.vbios for gpu in gpus):
        traits["vbios"] = _listed(gpu.vbios or "" for gpu in gpus)
    if gpus and stack is state.nvidia and not any(gpu.hidden for gpu in gpus):
        layouts = Counter(sorted(tuple(sorted(gpu.mig)) for gpu in gpus if gpu.mig is not None))
        traits["mig"] = (
            ", ".join(f"{n} x [{' '.join(map(str, sizes))}] MiB" for sizes, n in layouts.items())
            or "off"
        )
    return traits


def _active_rates(state: NodeState) -> str | None:
    """Without the ports' names, which follow the order of the slots. None where it is not known."""
    infiniband = parse_infiniband(state.readings.get(INFINIBAND.name))
    if not infiniband or any(not p.state or (p.is_active and not p.rate) for p in infiniband.ports):
        return None
    rates = Counter(sorted(port.rate for port in infiniband.ports if port.is_active))
    return ", ".join(f"{count} x {rate}" for rate, count in rates.items())


def _mount_traits(state: NodeState) -> dict[str, str]:
    """An automounter counts, but not what it has mounted just now, even over its own entry."""
    reading = state.reading(MOUNTS)
    rows = (row for row in reading.text.split("\n") if row.split(" ")[2:3] == ["autofs"])
    automounters = parse_mounts(replace(reading, text="\n".join(rows))) or {}
    passing = (*_PASSING, *(f"{path}/" for path in automounters))
    return {
        f"mount {path}": mount.type + (", read-only" if "ro" in mount.options else "")
        for path, mount in ((state.mounts or {}) | automounters).items()
        if not path.startswith(passing)
        and (mount.network or not mount.type.startswith(_PASSING_TYPES))
    }


def _listed(words: Iterable[str]) -> str:
    return ", ".join(sorted(set(words)))
