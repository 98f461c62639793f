"""The programs of a burn-in. They need Python 3.8 or later, and no file on the node."""

from dataclasses import astuple

from gpuprov import node

from .protocol import Group, Order

# Each after those that it imports.
_COMMON = ("gpu_use", "nvidia_log", "burn_in/protocol", "burn_in/sensors", "burn_in/worker")
_STRESS = (
    *("compute/harness", "compute/cuda_probe", "compute/hip_probe"),
    *(f"burn_in/{name}" for name in ("kernels", "inputs", "gpus", "stress", "main")),
)
_LOADER = """\
import sys, types
sys.modules["gpuprov"] = types.ModuleType("gpuprov")
for name, text in {modules!r}:
    module = sys.modules[name] = types.ModuleType(name)
    module.__package__ = name.rpartition(".")[0]
    exec(compile(text, name, "exec"), vars(module))
module.main(module.{kind}(*{fields!r}))
"""


def stress_program(order: Order) -> str:
    return _program((*_COMMON, *_STRESS), order)


def all_reduce_program(group: Group) -> str:
    """For an env's Python, with PyTorch."""
    return _program((*_COMMON, "burn_in/all_reduce"), group)


def _program(files: tuple[str, ...], argument: Order | Group) -> str:
    modules = [(f"gpuprov.node.{f.replace('/', '.')}", node.source(f"{f}.py")) for f in files]
    return _LOADER.format(modules=modules, kind=type(argument).__name__, fields=astuple(argument))
