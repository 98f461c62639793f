"""Stand-ins for a node's GPUs: the vendor's tools, and the driver's files in /proc, /sys, /dev."""

import json
import os
import time
from pathlib import Path

from gpuprov.lab.devices import Device, Faults, device_files, devices
from gpuprov.lab.folder import link, remove, write
from gpuprov.lab.libcuda import description
from gpuprov.lab.plan import Node
from gpuprov.lab.templates import render
from gpuprov.node import source

_STATE = "var/lib/gpu-stand-in"
_PROC_DRIVER = ".boot/driver"
_NVIDIA_DRIVER, _AMD_DRIVER, _ROCM = "580.95.05", "6.8.5", "6.2.4"
_GENERATED = (
    *(_STATE, f"{_PROC_DRIVER}/*", "sys/module/*", "sys/bus/pci/*/*", "sys/class/kfd"),
    *("dev/nvidia*", "dev/kfd", "dev/dri"),
    *(f"usr/local/bin/{tool}" for tool in ("nvidia-smi", "rocm-smi", "rocminfo", "dmesg")),
)

Files = dict[str, str]


def install_gpus(disk: Path, node: Node, faults: Faults) -> None:
    """Write a node's stand-ins, in place of any that it has."""
    for path in [path for pattern in _GENERATED for path in disk.glob(pattern)]:
        remove(path)
    if not node.gpu:
        return
    amd = node.gpu.vendor == "amd"
    gpus = devices(node.name, node.gpu, faults)
    files = _pci_files(gpus, amd) | _kernel_log(faults)
    files[f"{_STATE}/faults"] = f"{' '.join(faults)}\n"
    driver = faults.get("driver") or node.driver or (_AMD_DRIVER if amd else _NVIDIA_DRIVER)
    if amd and "lost-gpu" in faults:
        gpus = gpus[:-1]
    cuda = node.gpu.tables.native_cuda(driver) or "8.0"
    files |= _amd_tools(node, gpus, driver) if amd else _nvidia_tools(gpus, driver, cuda)
    if "driver-not-loaded" not in faults:
        files |= _amd_driver(gpus, driver) if amd else _nvidia_driver(gpus, driver)
        files[f"{_STATE}/libcuda"] = description(gpus, faults)
        # Slurm wants character devices.
        for name in ("/dev/kfd" if amd else "/dev/nvidiactl", *device_files(node.gpu, len(gpus))):
            link(disk / name[1:], os.path.relpath("/dev/null", os.path.dirname(name)))
    for name, text in files.items():
        write(disk / name, text)


def _pci_files(gpus: list[Device], amd: bool) -> Files:
    vendor, kind = ("1002", "038000") if amd else ("10de", "030200")
    return {
        f"sys/bus/pci/devices/{gpu.address}/{name}": f"0x{value}\n"
        for gpu in gpus
        for name, value in {"vendor": vendor, "device": gpu.pci_id, "class": kind}.items()
    }


def _kernel_log(faults: Faults) -> Files:
    log = "[    0.000000] Linux version 0 (the lab's stand-in for the kernel's log)\n"
    if code := faults.get("xid"):
        uptime = time.clock_gettime(time.CLOCK_BOOTTIME)
        log += f"[{uptime:12.6f}] NVRM: Xid (PCI:0000:01:00): {code}, pid=1, planted by the lab\n"
    return {f"{_STATE}/dmesg": log, "usr/local/bin/dmesg": f"#!/bin/sh\nexec cat /{_STATE}/dmesg\n"}


def _nvidia_tools(gpus: list[Device], driver: str, cuda: str) -> Files:
    values = {"devices": gpus, "driver": driver, "cuda": cuda}
    return {"usr/local/bin/nvidia-smi": source("lab/nvidia-smi.sh")} | {
        f"{_STATE}/{form}": render(f"nvidia-smi.{form}", **values)
        for form in ("xml", "table", "tsv")
    }


def _nvidia_driver(gpus: list[Device], driver: str) -> Files:
    banner = f"NVIDIA UNIX x86_64 Kernel Module  {driver}  Mon Jan  1 00:00:00 UTC 2024"
    files = {
        "sys/module/nvidia/version": f"{driver}\n",
        f"{_PROC_DRIVER}/nvidia/version": f"NVRM version: {banner}\n",
    }
    for gpu in gpus:
        files[f"sys/bus/pci/drivers/nvidia/{gpu.address}"] = ""
        files[f"{_PROC_DRIVER}/nvidia/gpus/{gpu.address}/information"] = (
            f"Model: \t\t {gpu.name}\nGPU UUID: \t GPU-{gpu.uuid}\nVideo BIOS: \t {gpu.vbios}\n"
            f"Bus Location: \t {gpu.address}\nDevice Minor: \t {gpu.index}\n"
        )
    return files


def _amd_tools(node: Node, gpus: list[Device], driver: str) -> Files:
    cards = {
        f"card{gpu.index}": {
            "Device Name": gpu.name,
            "Device ID": f"0x{gpu.pci_id}",
            "Unique ID": f"0x{gpu.uuid.hex[:16]}",
            "VBIOS version": gpu.vbios,
            "Temperature (Sensor edge) (C)": "35.0",
            "GPU use (%)": str(100 * gpu.busy),
            "PCI Bus": gpu.address.upper(),
            "VRAM Total Memory (B)": str(gpu.memory << 20),
            "VRAM Total Used Memory (B)": str(gpu.used << 20),
            "Card Series": gpu.name,
            "Card Model": f"0x{gpu.pci_id}",
            "GFX Version": gpu.arch,
        }
        for gpu in gpus
    }
    return {
        "usr/local/bin/rocm-smi": source("lab/rocm.sh"),
        "usr/local/bin/rocminfo": source("lab/rocm.sh"),
        f"{_STATE}/rocm-smi": json.dumps(cards | {"system": {"Driver version": driver}}) + "\n",
        f"{_STATE}/rocminfo": render("rocminfo", devices=gpus, driver=driver, cpu=node.cpu),
        "opt/rocm/.info/version": f"{node.rocm or _ROCM}\n",
    }


def _amd_driver(gpus: list[Device], driver: str) -> Files:
    topology = "sys/class/kfd/kfd/topology/nodes"
    files = {
        "sys/module/amdgpu/version": f"{driver}\n",
        f"{topology}/0/properties": render("kfd-properties", device=None),
    }
    for gpu in gpus:
        kfd, ras = f"{topology}/{gpu.index + 1}", f"sys/bus/pci/drivers/amdgpu/{gpu.address}/ras"
        files[f"{kfd}/properties"] = render("kfd-properties", device=gpu)
        files[f"{kfd}/mem_banks/0/properties"] = f"heap_type 1\nsize_in_bytes {gpu.memory << 20}\n"
        files[f"{ras}/umc_err_count"] = f"ue: {gpu.ecc_errors}\nce: 0\n"
        files[f"{ras}/gpu_vram_bad_pages"] = ""
        use = {"mem_info_vram_used": gpu.used << 20, "mem_info_vram_total": gpu.memory << 20}
        for name, value in (use | {"gpu_busy_percent": 100 * gpu.busy}).items():
            files[f"sys/bus/pci/drivers/amdgpu/{gpu.address}/{name}"] = f"{value}\n"
    return files
