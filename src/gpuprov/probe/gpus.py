"""What GPUs and their drivers have in common, whoever makes them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gpuprov.hardware.gpu import Vendor, same_model
from gpuprov.hardware.lookup import HardwareTables
from gpuprov.probe.frame import Reading
from gpuprov.probe.parts import Parts, first_line


@dataclass(frozen=True)
class Gpu:
    vendor: Vendor
    model: str | None = None
    arch: str | None = None
    memory_mib: int | None = None
    bus: str | None = None
    """The PCI address. The partitions of one AMD GPU share it."""
    device_id: str | None = None
    vbios: str | None = None
    mig: tuple[int, ...] | None = None
    """The memory of each MIG device, in MiB. None where MIG is off."""
    hidden: bool = False
    """Present, but not visible to this login: Slurm hides the GPUs of other jobs."""

    def is_model(self, declared: str, tables: HardwareTables) -> bool:
        """By its name, or by its PCI id where the driver is too old to name it."""
        card = tables.card_by_pci_id(self.vendor, self.device_id)
        names = (self.model, card.model if card else None)
        return any(same_model(declared, name) for name in names if name)


@dataclass(frozen=True)
class Problem:
    """Why a driver does not work."""

    cause: str
    """A fixed word, such as `mismatch` or `hung`."""
    reason: str
    fix: str


def pci_address(text: str | None) -> str | None:
    """`0000:3b:00.0`, as sysfs has it, for `00000000:3B:00.0`."""
    match = re.search(r"([0-9a-f]{4,8}):([0-9a-f]{2}:[0-9a-f]{2})", (text or "").lower())
    return f"{int(match[1], 16):04x}:{match[2]}.0" if match else None


def cards_among(gpus: Sequence[Gpu]) -> int:
    """How many physical GPUs these are."""
    return len({gpu.bus or index for index, gpu in enumerate(gpus)})


def devices_among(gpus: Sequence[Gpu]) -> int:
    """How many devices jobs can be given: a GPU with MIG on counts as its instances."""
    return sum(1 if gpu.mig is None else len(gpu.mig) for gpu in gpus)


def unanswered(reading: Reading, driver: str) -> Problem | None:
    """The problem of a section that did not run to its end."""
    if reading.status == "timeout":
        return Problem(
            "hung",
            f"{Parts(reading).unfinished or driver} hung: it gave no answer in time",
            "Look for GPU errors in dmesg, then drain and reboot the node. "
            "If it is only slow, raise probe_timeout.",
        )
    if reading.status == "error":
        reason = f"{driver} could not be probed: {first_line(reading.text)}"
        return Problem("unreadable", reason, "Check that the node has sh and coreutils.")
    return None
