"""The operating system, and the GPUs on the PCI bus."""

import re
from dataclasses import dataclass

from gpuprov.hardware.gpu import Vendor
from gpuprov.hardware.lookup import HardwareTables
from gpuprov.probe.parts import Parts, fields, number, search

_DEVICE = re.compile(r"^(\S+) 0x(10de|1002) 0x(\w{4}) 0x(\w{4})\w* (\S+)$", re.MULTILINE)
_NVSWITCHES = ("1ac2", "1af1", "22a3")  # Beside V100, A100 and H100.
_VGA = "0300"
_GPU_CLASSES = (_VGA, "0302", "0380", "1200")


@dataclass(frozen=True)
class Os:
    distribution: str | None
    """Such as `rocky 8.10`."""
    kernel: str | None
    glibc: str | None
    memory_mib: int | None


@dataclass(frozen=True)
class PciGpu:
    vendor: Vendor
    bus: str
    device_id: str
    driver: str | None


def parse_os(system: Parts) -> Os:
    release = fields(system.file("/etc/os-release") or system.file("/os-release"), "=")
    names = (release.get(key, "").strip("\"'") for key in ("ID", "VERSION_ID"))
    memory_kib = number(fields(system.file("/meminfo")).get("MemTotal"))
    return Os(
        distribution=" ".join(filter(None, names)) or None,
        kernel=search(r"^\S+ (\S+) \w+$", system["uname"]),
        glibc=search(r"^(?:glibc|ldd \(.*\)) (\d{1,3}\.\d{1,3})", system["glibc"]),
        memory_mib=memory_kib // 1024 if memory_kib else None,
    )


def has_nvswitch(system: Parts) -> bool:
    devices = _DEVICE.findall(system["pci"])
    return any(vendor == "10de" and device in _NVSWITCHES for _, vendor, device, *_ in devices)


def parse_pci(system: Parts, tables: HardwareTables) -> tuple[PciGpu, ...]:
    """The GPUs that this node could compute on, whether or not a driver has them."""
    gpus = []
    for bus, vendor_id, device_id, kind, driver in _DEVICE.findall(system["pci"]):
        vendor: Vendor = "nvidia" if vendor_id == "10de" else "amd"
        is_amd_vga = vendor == "amd" and kind == _VGA
        only_a_console = is_amd_vga and not tables.card_by_pci_id(vendor, device_id)
        if kind in _GPU_CLASSES and driver != "vfio-pci" and not only_a_console:
            gpus.append(PciGpu(vendor, bus, device_id, None if driver == "-" else driver))
    return tuple(gpus)
