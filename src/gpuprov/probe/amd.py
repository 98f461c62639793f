"""AMD's driver and GPUs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gpuprov.hardware.lookup import HardwareTables
from gpuprov.probe import amd_sources
from gpuprov.probe.frame import Reading, Status
from gpuprov.probe.gpus import Gpu, Problem, pci_address, unanswered
from gpuprov.probe.parts import Parts, first_line, search, version
from gpuprov.probe.system import PciGpu
from gpuprov.probe.toolkits import Toolkit

_NOT_LOADED = Problem(
    "not-loaded",
    "the amdgpu driver is not loaded",
    "Run `modprobe amdgpu`. After a kernel upgrade, rebuild the module (`dkms autoinstall`).",
)
_NO_DEVICES = Problem(
    "no-devices",
    "the amdgpu driver is loaded, but offers no GPU",
    "Look for amdgpu errors in dmesg, and check that this driver supports the cards.",
)
_NO_KFD = Problem(
    "no-kfd",
    "/dev/kfd is missing, so nothing can compute on the AMD GPUs",
    "Reload amdgpu. In a container, pass in /dev/kfd and /dev/dri.",
)
_DENIED = Problem(
    "denied",
    "this user may not read and write /dev/kfd and the GPUs' render nodes",
    "Add the user to the group that owns /dev/kfd and /dev/dri/renderD*: render or video.",
)


@dataclass(frozen=True)
class Amd:
    status: Status
    """`absent` means no GPU, `error` a broken driver or GPU, and `timeout` a hung one."""
    problem: Problem | None = None
    driver: str | None = None
    """The amdgpu module's own version. One that came with the kernel has none."""
    rocm: str | None = None
    gpus: tuple[Gpu, ...] = ()
    """As programs see them: a partitioned card is several."""
    toolkits: tuple[Toolkit, ...] = ()
    kfd_open: bool | None = None
    """Whether this user may use /dev/kfd and the GPUs' render nodes."""


def parse_amd(
    reading: Reading,
    on_bus: Sequence[PciGpu],
    toolkits: tuple[Toolkit, ...],
    tables: HardwareTables,
) -> Amd:
    parts = Parts(reading)
    gpus = _merged(parts, tables)
    kfd_open = _kfd_open(parts)
    if kfd_open:
        gpus += _hidden(parts, gpus, on_bus, tables)
    reported_rocm = search(r'"rocm_version": "(\d[^"]*)"', parts["amd-smi version"])
    found = Amd(
        "ok",
        driver=_driver(parts),
        rocm=toolkits[0].version if toolkits else version(reported_rocm),
        gpus=gpus,
        toolkits=toolkits,
        kfd_open=kfd_open,
    )
    if problem := unanswered(reading, "the amdgpu driver"):
        return replace(found, status=reading.status, problem=problem)
    if problem := _problem(parts, found, on_bus):
        return replace(found, status="error", problem=problem)
    return found if gpus else replace(found, status="absent")


def _merged(parts: Parts, tables: HardwareTables) -> tuple[Gpu, ...]:
    """The first source that lists any GPU counts them. The others fill in what it lacks."""
    sources = [
        amd_sources.from_topology(parts, tables),
        amd_sources.from_rocminfo(parts["rocminfo"], tables),
        amd_sources.from_rocm_smi(parts["rocm-smi"], tables),
        amd_sources.from_amd_smi(parts["amd-smi static"], tables)
        or amd_sources.from_amd_smi(parts["amd-smi list"], tables),
    ]
    merged = []
    for gpu in next(filter(None, sources), []):
        alike = [gpu, *(o for source in sources for o in source if o.device_id == gpu.device_id)]
        name = next((other.model for other in alike if other.model), None)
        vbioses = (o.vbios for o in alike if o.vbios and gpu.bus in (None, o.bus))
        model, _ = tables.identify("amd", gpu.device_id, name)
        arch = next((other.arch for other in alike if other.arch), None)
        merged.append(replace(gpu, model=model, arch=arch, vbios=next(vbioses, None)))
    return tuple(merged)


def _driver(parts: Parts) -> str | None:
    return (
        first_line(parts.file("/amdgpu/version"))
        or search(r"ROCk module version (\S+) is loaded", parts["rocminfo"])
        or search(r'"Driver version": "(\d[^"]*)"', parts["rocm-smi"])
        or search(r'"amdgpu_version": "(\d[^"]*)"', parts["amd-smi version"])
    )


def _kfd_open(parts: Parts) -> bool | None:
    refused = "Unable to open /dev/kfd" in parts["rocminfo"]
    if refused or "no /dev/kfd" in parts or "kfd" in parts["denied"].split():
        return False
    minors = {search(r"^drm_render_minor (\d+)", text) for text in parts.values()}
    if minors & set(re.findall(r"renderD(\d+): Permission denied", parts["refusals"])):
        return False
    return True if "denied" in parts or parts.exit_code("rocminfo") == 0 else None


def _hidden(
    parts: Parts, seen: Sequence[Gpu], on_bus: Sequence[PciGpu], tables: HardwareTables
) -> tuple[Gpu, ...]:
    """A cgroup closes a GPU's render node, and with it the GPU's entry in the topology."""
    buses = {gpu.bus for gpu in seen}
    unseen = [] if None in buses else [d for d in on_bus if pci_address(d.bus) not in buses]
    return tuple(
        Gpu("amd", *tables.identify("amd", d.device_id), None, d.bus, d.device_id, hidden=True)
        for d in unseen[: len(parts["denied"].split())]
    )


def _problem(parts: Parts, found: Amd, on_bus: Sequence[PciGpu]) -> Problem | None:
    rocminfo = parts["rocminfo"]
    has_gpus = bool(found.gpus or on_bus)
    if found.kfd_open is False and (has_gpus or "Permission denied" in rocminfo):
        return _NO_KFD if "no /dev/kfd" in parts or "No such file" in rocminfo else _DENIED
    if not has_gpus:
        return None
    if not found.gpus:
        return _NO_DEVICES if found.kfd_open else _NOT_LOADED
    if parts.exit_code("rocminfo") and not any(gpu.hidden for gpu in found.gpus):
        said = search(r"(HSA_STATUS_\w+)", rocminfo) or first_line(rocminfo)
        fix = "Look for amdgpu errors in dmesg, and check that this ROCm suits the driver."
        return Problem("runtime", f"the ROCm runtime does not start: rocminfo says {said}", fix)
    return None
