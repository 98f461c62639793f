"""AMD GPUs as each source lists them: the kernel's KFD topology, rocminfo, rocm-smi and amd-smi."""

import re

from gpuprov.hardware.lookup import HardwareTables
from gpuprov.probe.gpus import Gpu, pci_address
from gpuprov.probe.parts import Parts, embedded_json, fields, number, search

_GFX = r"\A(gfx[0-9a-f]{3,4})\b"


def from_topology(parts: Parts, tables: HardwareTables) -> list[Gpu]:
    gpus = {}
    for name, text in parts.items():
        node = number(search(r"/nodes/(\d+)/properties\Z", name))
        said = {key: number(value) or 0 for key, value in fields(text, " ").items()}
        if node is None or not said.get("simd_count"):
            continue
        bank = fields(parts.file(f"/nodes/{node}/mem_banks/0/properties"), " ")
        gpus[node] = _gpu(
            tables,
            arch=_gfx_name(said.get("gfx_target_version", 0)),
            size=number(bank.get("size_in_bytes")) or said.get("local_mem_size"),
            bus=_bus(said.get("domain", 0), said.get("location_id", 0)),
            device_id=f"0x{said.get('device_id', 0):04x}",
        )
    return [gpus[node] for node in sorted(gpus)]


def from_rocminfo(text: str, tables: HardwareTables) -> list[Gpu]:
    gpus = []
    for agent in re.split(r"(?m)^Agent \d+", text)[1:]:
        said = fields(agent)
        if said.get("Device Type") == "GPU":
            pool_kib = number(search(r"Segment:\s+GLOBAL.*\n\s*Size:\s+(\d+)", agent)) or 0
            device_id = f"0x{number(said.get('Chip ID')) or 0:04x}"
            # Its BDFID lacks the PCI domain, so it does not tell one card from another.
            name, arch = said.get("Marketing Name"), search(_GFX, said.get("Name", ""))
            gpus.append(_gpu(tables, name, arch, size=pool_kib << 10, device_id=device_id))
    return gpus


def from_rocm_smi(text: str, tables: HardwareTables) -> list[Gpu]:
    report = embedded_json(text)
    gpus = {}
    for card, values in report.items() if isinstance(report, dict) else ():
        index = number(search(r"\Acard(\d+)\Z", card))
        if index is not None and isinstance(values, dict):
            said = {key.lower(): str(value) for key, value in values.items()}
            gpus[index] = _gpu(
                tables,
                name=said.get("card series") or said.get("device name"),
                size=number(said.get("vram total memory (b)")),
                bus=pci_address(said.get("pci bus")),
                device_id=said.get("device id") or said.get("gpu id"),
                vbios=said.get("vbios version"),
                # Some releases misprint this: gfx1101 as gfx11001, and gfx90a as gfx9010.
                doubtful_arch=search(r"\A(gfx(?:9\w\w|1\d\w\w))\Z", said.get("gfx version", "")),
            )
    return [gpus[index] for index in sorted(gpus)]


def from_amd_smi(text: str, tables: HardwareTables) -> list[Gpu]:
    """From `amd-smi static` or `amd-smi list`."""
    return [
        _gpu(
            tables,
            name=said.get("MARKET_NAME"),
            arch=search(_GFX, said.get("TARGET_GRAPHICS_VERSION", "")),
            bus=pci_address(said.get("BDF")),
            device_id=said.get("DEVICE_ID"),
            vbios=said.get("PART_NUMBER"),
        )
        for said in map(fields, re.split(r"(?m)^GPU: \d+", text)[1:])
    ]


def _gpu(
    tables: HardwareTables,
    name: str | None = None,
    arch: str | None = None,
    size: int | None = None,
    bus: str | None = None,
    device_id: str | None = None,
    vbios: str | None = None,
    doubtful_arch: str | None = None,
) -> Gpu:
    device_id = search(r"\A0x([0-9a-f]{4})\Z", (device_id or "").lower())
    name = name if name and name != "N/A" and not name.startswith("0x") else None
    arch = arch or tables.identify("amd", device_id, name)[1] or doubtful_arch
    memory_mib = size >> 20 if size else None
    return Gpu("amd", name, arch, memory_mib, bus, device_id, None if vbios == "N/A" else vbios)


def _gfx_name(target_version: int) -> str | None:
    """90010 is gfx90a."""
    major, rest = divmod(target_version, 10000)
    minor, stepping = divmod(rest, 100)
    return f"gfx{major}{minor:x}{stepping:x}" if target_version else None


def _bus(domain: int, location: int) -> str:
    """The function's bits are left out: they number the partitions of one card."""
    return f"{domain:04x}:{location >> 8:02x}:{location >> 3 & 0x1F:02x}.0"
