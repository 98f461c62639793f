"""What nvidia-smi's errors mean."""

import re
from typing import NamedTuple

from gpuprov.probe.gpus import Problem, pci_address
from gpuprov.probe.parts import first_line, search, version


class _KnownError(NamedTuple):
    pattern: str
    exit_code: int | None
    cause: str
    reason: str
    fix: str


_KNOWN_ERRORS = (
    _KnownError(
        "Driver/library version mismatch", 18, "mismatch",
        "driver/library version mismatch: the loaded kernel module{module} is not of the "
        "library's version{library}",
        "The driver was upgraded under a running kernel. Reboot, or reload the nvidia modules.",
    ),
    _KnownError(
        "GPU is lost|fallen off the bus", 15, "lost",
        "GPU{bus} is lost: it fell off the bus",
        "Drain and reboot the node. If it happens again, check the card's power and seating.",
    ),
    _KnownError(
        "Unable to determine the device handle", None, "no-handle",
        "GPU{bus} does not answer the driver (no device handle)",
        "Look for an Xid in dmesg, then drain the node and power it off and on.",
    ),
    _KnownError(
        "couldn't communicate with the NVIDIA driver|Driver Not Loaded", 9, "not-loaded",
        "the NVIDIA driver is not loaded: nvidia-smi cannot communicate with it",
        "Run `modprobe nvidia`. After a kernel upgrade, rebuild the module (`dkms autoinstall`).",
    ),
    _KnownError(
        "No devices were found", 6, "no-devices",
        "the NVIDIA driver is loaded, but found no devices",
        "Look for RmInitAdapter in dmesg, and check that this driver supports the cards.",
    ),
    _KnownError(
        "Insufficient Permissions|blocked by the operating system", 4, "denied",
        "this user has no permission to use the NVIDIA devices",
        "Give the user read and write access to /dev/nvidia*.",
    ),
    _KnownError(
        "couldn't find libnvidia-ml", 12, "no-library",
        "the driver's library libnvidia-ml.so is missing",
        "Reinstall the driver's user-space packages, then run `ldconfig`.",
    ),
    _KnownError(
        "power cables", 8, "power",
        "a power cable of GPU{bus} is not attached",
        "Power the node off and reseat the GPU's power cables.",
    ),
    _KnownError(
        "Failed to initialize NVML: Unknown Error", None, "no-nvml",
        "NVML could not start, for a reason that it does not name",
        "In a container, restart the container. Otherwise look in dmesg, and reboot.",
    ),
    _KnownError(
        "ERR!", None, "sensor",
        "a GPU answers ERR! when its sensors are read",
        "Reset it (`nvidia-smi -r`) or reboot. If ERR! stays, check its fan and power.",
    ),
    _KnownError(
        "infoROM is corrupted", 14, "inforom",
        "the infoROM of GPU{bus} is corrupted",
        "It may still compute, but its error records are lost. Ask the vendor to reflash it.",
    ),
)  # fmt: skip


def diagnose(text: str, exit_code: int | None, module: str | None) -> Problem:
    """By the text where it is known, and otherwise by the exit code."""
    by_text = (c for c in _KNOWN_ERRORS if re.search(c.pattern, text))
    by_code = (c for c in _KNOWN_ERRORS if exit_code and c.exit_code == exit_code)
    error = next(by_text, None) or next(by_code, None)
    if not error:
        output = "an incomplete report" if "<nvidia_smi_log>" in text else first_line(text)
        reason = f"nvidia-smi exited with {exit_code} and printed {output or 'nothing'}"
        return Problem("unknown", reason, "Run nvidia-smi on the node, and look in dmesg.")
    line = next((line for line in text.splitlines() if re.search(error.pattern, line)), "")
    bus = pci_address(line)
    library = version(search(r"NVML library version: (\S+)", text))
    reason = error.reason.format(
        bus=f" {bus}" if bus else "",
        module=f" ({module})" if module else "",
        library=f" ({library})" if library else "",
    )
    return Problem(error.cause, reason, error.fix)
