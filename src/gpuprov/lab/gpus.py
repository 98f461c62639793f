"""Stand-ins for a node's GPUs: the vendor's tools, and the driver's files in /proc, /sys, /dev."""

import json
import os
import time
from pathlib import Path

from gpuprov.lab.devices import Device, Faults, device_files, devices
from gpuprov.lab.drivers.kernel import Kernel, running_kernel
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
    "usr/local/bin/dmesg",
)
# On a node with driver packages, these belong to the packages.
_TOOLS = tuple(f"usr/local/bin/{tool}" for tool in ("nvidia-smi", "rocm-smi", "rocminfo"))
_NVSWITCHES = 4

Files = dict[str, str]


def install_gpus(disk: Path, node: Node, faults: Faults) -> None:
    """Write a node's stand-ins, in place of any that it has."""
    patterns = _GENERATED if node.os else _GENERATED + _TOOLS
    for path in [path for pattern in patterns for path in disk.glob(pattern)]:
        remove(path)
    if not node.gpu:
        return
    amd = node.gpu.vendor == "amd"
    gpus = devices(node.name, node.gpu, faults)
    kernel = running_kernel(disk) if node.os else Kernel()
    files = _pci_files(gpus, amd, node.nvswitch) | _kernel_log(faults, kernel.started)
    if node.os:
        files |= _kernel_files(kernel, gpus, amd)
        faults = _as_loaded(kernel, faults)
        gpus = [gpu for gpu in gpus if not kernel.module or kernel.module.drives(gpu.arch)]
    files[f"{_STATE}/faults"] = f"{' '.join(faults)}\n"
    driver = faults.get("driver") or node.driver or (_AMD_DRIVER if amd else _NVIDIA_DRIVER)
    if amd and "lost-gpu" in faults:
        gpus = gpus[:-1]
    cuda = node.gpu.tables.native_cuda(driver) or "8.0"
    files |= _amd_answers(node, gpus, driver) if amd else _nvidia_answers(node, gpus, driver, cuda)
    files |= {} if node.os else _tools(node, amd)
    if "driver-not-loaded" not in faults:
        files |= _amd_driver(gpus, driver) if amd else _nvidia_driver(gpus, driver, kernel)
        files[f"{_STATE}/libcuda"] = description(gpus, faults)
        # Slurm wants character devices.
        for name in ("/dev/kfd" if amd else "/dev/nvidiactl", *device_files(node.gpu, len(gpus))):
            link(disk / name[1:], os.path.relpath("/dev/null", os.path.dirname(name)))
    for name, text in files.items():
        write(disk / name, text)


def _as_loaded(kernel: Kernel, faults: Faults) -> Faults:
    """What the kernel has loaded, in the terms of the faults that have the same effect."""
    if not kernel.module:
        return {**faults, "driver-not-loaded": ""}
    is_bad = faults.get("bad-driver") == kernel.module.version
    return {"driver": kernel.module.version, **faults, **({"corrupt": ""} if is_bad else {})}


def _kernel_files(kernel: Kernel, gpus: list[Device], amd: bool) -> Files:
    if kernel.nouveau:
        bound = {f"sys/bus/pci/drivers/nouveau/{gpu.address}": "" for gpu in gpus}
        return bound | {"sys/module/nouveau/initstate": "live\n"}
    if not kernel.module:
        return {}
    files = {f"{_STATE}/loaded": f"{kernel.module.version}\n"}
    for gpu in gpus:
        if amd and gpu.busy:
            files[f"sys/class/kfd/kfd/proc/{4242 + gpu.index}/pasid"] = f"{32768 + gpu.index}\n"
    return files


def _tools(node: Node, amd: bool) -> Files:
    if not amd:
        return {"usr/local/bin/nvidia-smi": source("lab/nvidia-smi.sh")}
    return {
        "usr/local/bin/rocm-smi": source("lab/rocm.sh"),
        "usr/local/bin/rocminfo": source("lab/rocm.sh"),
        "opt/rocm/.info/version": f"{node.rocm or _ROCM}\n",
    }


def _pci_files(gpus: list[Device], amd: bool, nvswitch: bool) -> Files:
    vendor, kind = ("1002", "038000") if amd else ("10de", "030200")
    found = {gpu.address: (vendor, gpu.pci_id, kind) for gpu in gpus}
    for index in range(_NVSWITCHES * nvswitch):
        found[f"0000:c{index}:00.0"] = ("10de", "22a3", "068000")
    return {
        f"sys/bus/pci/devices/{address}/{name}": f"0x{value}\n"
        for address, values in found.items()
        for name, value in zip(("vendor", "device", "class"), values, strict=True)
    }


def _kernel_log(faults: Faults, started: int) -> Files:
    log = "[    0.000000] Linux version 0 (the lab's stand-in for the kernel's log)\n"
    if code := faults.get("xid"):
        uptime = time.clock_gettime(time.CLOCK_BOOTTIME) - started
        log += f"[{uptime:12.6f}] NVRM: Xid (PCI:0000:01:00): {code}, pid=1, planted by the lab\n"
    return {f"{_STATE}/dmesg": log, "usr/local/bin/dmesg": f"#!/bin/sh\nexec cat /{_STATE}/dmesg\n"}


def _nvidia_answers(node: Node, gpus: list[Device], driver: str, cuda: str) -> Files:
    values = {"devices": gpus, "driver": driver, "cuda": cuda, "adjustable": bool(node.os)}
    return {
        f"{_STATE}/{form}": render(f"nvidia-smi.{form}", **values)
        for form in ("xml", "table", "tsv")
    }


def _nvidia_driver(gpus: list[Device], driver: str, kernel: Kernel) -> Files:
    banner = f"NVIDIA UNIX x86_64 Kernel Module  {driver}  Mon Jan  1 00:00:00 UTC 2024"
    if kernel.module and kernel.module.is_open:
        banner = f"NVIDIA UNIX Open Kernel Module for x86_64  {driver}  Release Build  (stand-in)"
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


def _amd_answers(node: Node, gpus: list[Device], driver: str) -> Files:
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
        f"{_STATE}/rocm-smi": json.dumps(cards | {"system": {"Driver version": driver}}) + "\n",
        f"{_STATE}/rocminfo": render("rocminfo", devices=gpus, driver=driver, cpu=node.cpu),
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
