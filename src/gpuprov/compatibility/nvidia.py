"""CUDA against the NVIDIA driver and the GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpuprov.compatibility.node_libraries import NodeLibraries
from gpuprov.compatibility.verdicts import Result
from gpuprov.hardware.lookup import HardwareTables
from gpuprov.hardware.target import Target
from gpuprov.hardware.versions import older, same_major


@dataclass(frozen=True)
class Machine:
    """A class of node, as one env sees it."""

    name: str
    target: Target
    physical_gpus: tuple[str, ...]
    """The target's, unless the env sets HSA_OVERRIDE_GFX_VERSION."""
    gpu_count: int
    geforce: bool
    tables: HardwareTables
    libraries: NodeLibraries
    compat: str | None
    """The version of the forward-compatibility libraries that the env brings."""
    peers: Sequence["Machine"] = ()
    """The env's classes that a fix should suit, this one included."""

    @property
    def gpus(self) -> tuple[str, ...]:
        return self.target.gpus or ()

    @property
    def platform(self) -> str:
        return self.target.platform or "linux-64"


def driver_problems(user: str, cuda: str | None, machine: Machine) -> Iterator[Result]:
    """`user` names what needs this CUDA."""
    driver = machine.target.driver
    if not driver:
        yield Result("unknown", "The driver is not known.", "Declare the class's driver.")
        return
    for gpu in machine.gpus:
        if older(last := machine.tables.last_branch(gpu), driver):
            reason = f"Driver {driver} has dropped {gpu}."
            yield Result("fails", reason, f"Keep these nodes on branch {last} or older.")
    # Only a module is taken to put them on the library path.
    compat = machine.libraries.toolchain.loaded("compat")
    if compat and older(compat, machine.target.cuda):
        reason = f"cuda-compat {compat} hides the newer driver {driver}, and CUDA gives error 803."
        yield Result("fails", reason, "Take that module out of the profile.")
    if not cuda:
        fix = "Pin its build, or declare a module's, as in module_builds: {torch: 2.1.2+cu121}."
        yield Result("unknown", f"It is not known which CUDA {user} needs.", fix)
    elif not (floor := machine.tables.driver_floor(cuda)):
        reason = f"The tables lack the driver that CUDA {cuda} needs."
        yield Result("unknown", reason, "Add it under tables.floors.")
    elif older(driver, floor):
        reason = f"{user} needs driver {floor} or newer, not {driver}."
        upgrade = "" if any(dropped_gpus(user, cuda, machine)) else _upgrade(floor, machine)
        if not machine.compat or older(machine.compat, cuda):
            yield Result("fails", reason, upgrade)
        elif machine.geforce:
            yield Result("fails", f"{reason} GeForce cards refuse cuda-compat.", upgrade)
        else:
            yield from _forward_compatibility(machine, reason, upgrade)


def dropped_gpus(user: str, cuda: str | None, machine: Machine, fix: str = "") -> Iterator[Result]:
    toolkit = machine.tables.find_toolkit(cuda)
    for gpu in machine.gpus:
        if toolkit and toolkit.gpus.has_dropped(gpu):
            reason = f"{user} has no code for {gpu}, which CUDA {cuda} has dropped."
            yield Result("fails", reason, fix)


def _upgrade(floor: str, machine: Machine) -> str:
    retired = any(older(machine.tables.last_branch(gpu), floor) for gpu in machine.gpus)
    return "" if retired else f"Upgrade the driver to {floor} or newer."


def _forward_compatibility(machine: Machine, reason: str, fix: str) -> Iterator[Result]:
    compat, driver = machine.compat or "", machine.target.driver or ""
    accepted = machine.tables.forward_compatible_drivers(compat)
    if accepted is None:
        reason += f" The tables lack the drivers that cuda-compat {compat} accepts."
        yield Result("unknown", reason, "Add them under tables.forward_compatibility.")
    elif all(not same_major(first, driver) or older(driver, first) for first in accepted):
        yield Result("fails", f"{reason} Nor does cuda-compat {compat} accept it.", fix)
