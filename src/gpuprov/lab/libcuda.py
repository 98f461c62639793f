"""The stand-in for libcuda and HIP, which lets a burn-in be rehearsed."""

import zlib
from collections.abc import Sequence
from pathlib import Path

from gpuprov.lab.compiler import shared_library
from gpuprov.lab.devices import Device, Faults

NAMES = ("libcuda.so.1", "libamdhip64.so")


def compile_stand_in(cache: Path) -> Path | None:
    """None where this machine cannot compile C. The nodes then have no such library."""
    return shared_library("libcuda", cache)


def description(gpus: Sequence[Device], faults: Faults) -> str:
    """The file that the library reads. The faults are GPU 0's."""
    lines = []
    for gpu in gpus:
        own = {} if gpu.index else faults
        fault = next((name for name in ("mismatch", "corrupt") if name in own), "-")
        capability = gpu.arch[3:] if gpu.arch.startswith("sm_") else "0"
        speed = 1 - int(own.get("slow", 0)) / 100
        seed = zlib.crc32(f"{gpu.uuid} {faults.get('seed')}".encode())
        fields = gpu.address, gpu.uuid.hex, capability, speed, seed, fault, f"{gpu.name} stand-in"
        lines.append(" ".join(map(str, fields)) + "\n")
    return "".join(lines)
