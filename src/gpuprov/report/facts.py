"""A node's hardware and software as plain data: for `gpuprov facts`, and for pyinfra's facts."""

from dataclasses import asdict
from typing import Any

from gpuprov.probe.amd import Amd
from gpuprov.probe.nvidia import Nvidia
from gpuprov.probe.state import NodeState
from gpuprov.resources.gpus.hardware import describe

SCHEMA = 1

Data = dict[str, Any]


def plain(value: Any) -> Data:
    """A dataclass as JSON would give it back, with lists for tuples."""
    return asdict(
        value,
        dict_factory=lambda items: {k: list(v) if isinstance(v, tuple) else v for k, v in items},
    )


def nvidia_data(nvidia: Nvidia) -> Data:
    return _stack_data(nvidia, cuda=nvidia.cuda)


def amd_data(amd: Amd) -> Data:
    return _stack_data(amd, rocm=amd.rocm)


def node_data(state: NodeState, status: str = "ok", reason: str | None = None) -> Data:
    """A node that was not reached has the same keys, and no value in them."""
    nvidia, amd = nvidia_data(state.nvidia), amd_data(state.amd)
    gpus = nvidia.pop("gpus") + amd.pop("gpus")
    if not state.readings:
        nvidia, amd = (stack | {"status": None, "reason": None} for stack in (nvidia, amd))
    return {
        "status": status,
        "reason": reason,
        "cpu": plain(state.cpu),
        "os": plain(state.os),
        "gpus": gpus,
        "nvidia": nvidia,
        "amd": amd,
    }


def node_lines(state: NodeState) -> tuple[str, ...]:
    """Leaves out small differences, such as in memory, so that identical nodes fold together."""
    cpu, system = state.cpu.microarch or "unknown CPU", state.os
    kernel, glibc = _named("kernel", system.kernel), _named("glibc", system.glibc)
    lines = [_listed(cpu, system.distribution, kernel, glibc)]
    for vendor, stack, runtime in (
        ("NVIDIA", state.nvidia, _named("CUDA", state.nvidia.cuda)),
        ("AMD", state.amd, _named("ROCm", state.amd.rocm)),
    ):
        if stack.gpus:
            archs = "/".join(sorted({gpu.arch or "unknown architecture" for gpu in stack.gpus}))
            hidden = sum(gpu.hidden for gpu in stack.gpus)
            driver = _named(f"{vendor} driver", stack.driver)
            note = f"{hidden} hidden from this login" if hidden else None
            lines.append(_listed(describe(stack.gpus), archs, driver, runtime, note))
    if state.target.gpus == ():
        lines.append("no GPU")
    return tuple(lines)


def _stack_data(stack: Nvidia | Amd, **runtime: str | None) -> Data:
    return {
        "status": stack.status,
        "reason": stack.problem.reason if stack.problem else None,
        "driver": stack.driver,
        **runtime,
        "gpus": [plain(gpu) for gpu in stack.gpus],
        "toolkits": [plain(toolkit) for toolkit in stack.toolkits],
    }


def _named(name: str, version: str | None) -> str | None:
    return f"{name} {version}" if version else None


def _listed(*words: str | None) -> str:
    return ", ".join(filter(None, words))
