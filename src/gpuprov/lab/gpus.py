"""Stand-ins for a node's GPUs: the vendor's tools, and the driver's files in /proc, /sys, /dev."""

import json
import re
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gpuprov.hardware.gpu import find_card, native_cuda
from gpuprov.lab.folder import COMMON, link, remove, write
from gpuprov.lab.plan import Node
from gpuprov.lab.templates import render
from gpuprov.site.nodes import Gpu

_STATE = "var/lib/gpu-stand-in"
_TOOLS = {"nvidia": ("nvidia-smi",), "amd": ("rocm-smi", "rocminfo")}
_DRIVERS = {"nvidia": "580.95.05", "amd": "6.8.5"}
_ROCM = "6.2.4"
_MEMORY_GIB = {"GTX 1080 Ti": 11, "RTX 2080 Ti": 11, "RTX 3090": 24, "RTX A5000": 24, "V100": 32}
_MEMORY_GIB |= {"A100": 40, "H100": 80, "MI100": 32, "MI210": 64, "MI250X": 64, "MI300X": 192}
_GENERATED = (
    *(_STATE, ".boot/driver/*", "sys/module/*", "sys/bus/pci/devices/*", "sys/class/kfd"),
    *("dev/nvidia*", "dev/kfd", "dev/dri"),
)

Faults = Mapping[str, str]


@dataclass(frozen=True)
class Device:
    index: int
    name: str
    arch: str
    pci_id: str
    uuid: uuid.UUID
    memory: int
    vbios: str
    busy: bool
    ecc_errors: int

    @property
    def address(self) -> str:
        return f"0000:{self.index + 1:02x}:00.0"

    @property
    def used(self) -> int:
        return self.memory // 2 if self.busy else 0


def device_files(node: Node) -> list[str]:
    """One for each GPU, as gres.conf names them."""
    if not node.gpu:
        return []
    first, pattern = (
        (128, "/dev/dri/renderD{}") if node.gpu.vendor == "amd" else (0, "/dev/nvidia{}")
    )
    return [pattern.format(first + index) for index in range(node.gpu.count or 1)]


def install_gpus(disk: Path, node: Node, faults: Faults) -> None:
    """Write a node's stand-ins, in place of any that it has."""
    for pattern in _GENERATED:
        for path in list(disk.glob(pattern)):
            remove(path)
    for tool in (*_TOOLS["nvidia"], *_TOOLS["amd"]):
        remove(disk / "usr/local/bin" / tool)
    if not node.gpu:
        return
    vendor = node.gpu.vendor or "nvidia"
    devices = _devices(node.name, node.gpu, faults)
    driver = faults.get("driver") or node.driver or _DRIVERS[vendor]
    loaded = "driver-not-loaded" not in faults
    files = {f"{_STATE}/faults": " ".join(faults) + "\n"}
    for device in devices:
        ids = {"vendor": "1002" if vendor == "amd" else "10de", "device": device.pci_id}
        ids["class"] = "038000" if vendor == "amd" else "030200"
        files |= {f"sys/bus/pci/devices/{device.address}/{k}": f"0x{v}\n" for k, v in ids.items()}
    if vendor == "amd":
        files |= _amd_files(node, devices[: -1 if "lost-gpu" in faults else None], driver, loaded)
    else:
        files |= _nvidia_files(devices, driver, loaded)
    for name, text in files.items():
        write(disk / name, text)
    for tool in _TOOLS[vendor]:
        link(disk / "usr/local/bin" / tool, f"{COMMON}/bin/{'rocm' if vendor == 'amd' else tool}")
    if loaded:
        control = "/dev/kfd" if vendor == "amd" else "/dev/nvidiactl"
        for name in (control, *device_files(node)[: len(devices)]):
            link(disk / name.lstrip("/"), "/dev/null")


def _devices(node: str, gpu: Gpu, faults: Faults) -> list[Device]:
    model = faults.get("gpu-model") or gpu.model or gpu.type or "A100"
    card = find_card(model)
    arch = card.arch if card and "gpu-model" in faults else gpu.code_arch or "sm_80"
    if card and "gpu-model" not in faults and not gpu.model:
        model = card.model
    if not re.match(r"(?i)nvidia|tesla|amd", model):
        consumer = "GeForce " * bool(re.match(r"[GR]TX \d", model))
        model = f"AMD Instinct {model}" if arch.startswith("gfx") else f"NVIDIA {consumer}{model}"
    return [
        Device(
            index=index,
            name=model,
            arch=arch,
            pci_id=card.pci_ids[0] if card and card.pci_ids else "ffff",
            uuid=uuid.uuid5(uuid.NAMESPACE_DNS, f"{index}.{node}"),
            memory=1024 * _MEMORY_GIB.get(card.model if card else "", 16),
            vbios=faults.get("vbios", "90.02.17.00.01"),
            busy=str(index) in faults.get("busy", "").split(","),
            ecc_errors=int(faults.get("ecc", 0)) if index == 0 else 0,
        )
        for index in range(int(faults.get("gpu-count", gpu.count or 1)))
    ]


def _nvidia_files(devices: list[Device], driver: str, loaded: bool) -> dict[str, str]:
    values = {"devices": devices, "driver": driver, "cuda": native_cuda(driver) or "8.0"}
    files = {
        f"{_STATE}/{form}": render(f"nvidia-smi.{form}", **values)
        for form in ("xml", "table", "tsv")
    }
    if loaded:
        files["sys/module/nvidia/version"] = f"{driver}\n"
        files[".boot/driver/nvidia/version"] = (
            f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {driver}  Mon Jan  1 00:00:00 UTC 2024\n"
        )
    return files


def _amd_files(node: Node, devices: list[Device], driver: str, loaded: bool) -> dict[str, str]:
    cards = {
        f"card{device.index}": {
            "Device Name": device.name,
            "Device ID": f"0x{device.pci_id}",
            "Unique ID": f"0x{device.uuid.hex[:16]}",
            "VBIOS version": device.vbios,
            "Temperature (Sensor edge) (C)": "35.0",
            "GPU use (%)": str(100 * device.busy),
            "PCI Bus": device.address.upper(),
            "VRAM Total Memory (B)": str(device.memory << 20),
            "VRAM Total Used Memory (B)": str(device.used << 20),
            "Card Series": device.name,
            "Card Model": f"0x{device.pci_id}",
            "GFX Version": device.arch,
        }
        for device in devices
    }
    files = {
        f"{_STATE}/rocm-smi": json.dumps(cards | {"system": {"Driver version": driver}}) + "\n",
        f"{_STATE}/rocminfo": render("rocminfo", devices=devices, driver=driver, cpu=node.cpu),
        "opt/rocm/.info/version": f"{node.rocm or _ROCM}\n",
    }
    if loaded:
        files["sys/module/amdgpu/version"] = f"{driver}\n"
        for number, device in enumerate([None, *devices]):
            kfd = f"sys/class/kfd/kfd/topology/nodes/{number}"
            files[f"{kfd}/properties"] = render("kfd-properties", device=device)
            if device:
                memory = f"heap_type 1\nsize_in_bytes {device.memory << 20}\n"
                files[f"{kfd}/mem_banks/0/properties"] = memory
    return files
