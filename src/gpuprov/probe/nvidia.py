"""NVIDIA's driver and GPUs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import repeat

from gpuprov.hardware.lookup import HardwareTables
from gpuprov.node.nvidia_log import split_log, value
from gpuprov.probe.frame import Reading, Status
from gpuprov.probe.gpus import Gpu, Problem, pci_address, unanswered
from gpuprov.probe.nvidia_errors import diagnose
from gpuprov.probe.nvidia_xml import Condition, read_condition, read_gpu
from gpuprov.probe.parts import Parts, fields, search, version
from gpuprov.probe.system import PciGpu
from gpuprov.probe.toolkits import Toolkit


@dataclass(frozen=True)
class Nvidia:
    status: Status
    """`absent` means no GPU, `error` a broken driver or GPU, and `timeout` a hung one."""
    problem: Problem | None = None
    """Set with `error` and `timeout`, and with `ok` where nvidia-smi warns but works."""
    driver: str | None = None
    cuda: str | None = None
    """The newest CUDA that the driver supports in full."""
    kernel_module: str | None = None
    gpus: tuple[Gpu, ...] = ()
    conditions: tuple[Condition, ...] = ()
    toolkits: tuple[Toolkit, ...] = ()


def parse_nvidia(
    reading: Reading,
    on_bus: Sequence[PciGpu],
    toolkits: tuple[Toolkit, ...],
    tables: HardwareTables,
) -> Nvidia:
    parts = Parts(reading)
    module = version(search(r"^NVRM version:.*?\s(\d+\.\d[\d.]*)\s", parts.file("/nvidia/version")))
    found = Nvidia("ok", driver=module, kernel_module=module, toolkits=toolkits)
    if problem := unanswered(reading, "the NVIDIA driver"):
        return replace(found, status=reading.status, problem=problem)
    if "nvidia-smi" not in parts:
        if not (on_bus or module):
            return replace(found, status="absent")
        return replace(found, status="error", problem=_not_installed(on_bus, module))

    log, messages = split_log(parts["nvidia-smi"])
    if log is not None:
        elements = log.findall("gpu")
        capabilities = re.findall(r"(?ma)^\d{1,2}\.\d$", parts["nvidia-smi --query-gpu"])
        if len(capabilities) != len(elements):
            capabilities = [None] * len(elements)
        found = replace(
            found,
            driver=version(value(log, "driver_version", "kmd_version")) or module,
            cuda=version(value(log, "cuda_version", "cuda_umd_version")),
            gpus=tuple(map(read_gpu, elements, capabilities, repeat(tables))),
            conditions=tuple(map(read_condition, elements)),
        )
    found = replace(found, gpus=found.gpus + _hidden(parts, found.gpus, on_bus, tables))
    if log is not None and not found.gpus:
        messages += "\nNo devices were found"

    exit_code = parts.exit_code("nvidia-smi")
    problem = diagnose(messages, exit_code, module)
    if found.gpus and problem.cause == "no-devices":
        return found
    if log is not None and problem.cause == "unknown" and not exit_code:
        return found
    only_a_warning = log is not None and problem.cause == "inforom"
    return replace(found, status="ok" if only_a_warning else "error", problem=problem)


def _not_installed(on_bus: Sequence[PciGpu], module: str | None) -> Problem:
    if module:
        reason = f"the NVIDIA kernel module {module} is loaded, but nvidia-smi is not installed"
        return Problem("not-installed", reason, "Install the driver's user-space packages.")
    reason = f"the PCI bus has NVIDIA GPUs ({len(on_bus)}), but their driver is not installed"
    nouveau = any(gpu.driver == "nouveau" for gpu in on_bus)
    fix = f"Install the NVIDIA driver{', and blacklist nouveau' if nouveau else ''}."
    return Problem("not-installed", reason, fix)


def _hidden(
    parts: Parts, seen: Sequence[Gpu], on_bus: Sequence[PciGpu], tables: HardwareTables
) -> tuple[Gpu, ...]:
    """A cgroup closes single GPUs and leaves nvidiactl open. The kernel still lists them."""
    denied = parts["denied"].split()
    if "nvidiactl" in denied:
        return ()
    device_ids = {pci_address(gpu.bus): gpu.device_id for gpu in on_bus}
    listed = {
        pci_address(name): fields(text)
        for name, text in parts.items()
        if name.endswith("/information")
    }
    unseen = [bus for bus in listed or device_ids if bus not in {gpu.bus for gpu in seen}]
    hidden = []
    for bus in unseen[: len(denied)]:
        name, device_id = listed.get(bus, {}).get("Model"), device_ids.get(bus)
        model, arch = tables.identify("nvidia", device_id, None if name == "Unknown" else name)
        arch = next((gpu.arch for gpu in seen if gpu.model == model), arch)
        hidden.append(Gpu("nvidia", model, arch, bus=bus, device_id=device_id, hidden=True))
    return tuple(hidden)
