"""NVIDIA's fat binaries. Their headers name each target, so no code is read or decompressed."""

import re
from collections import Counter
from dataclasses import dataclass

from .code import GpuCode, Unit
from .elf import Elf
from .region import Region, UnreadableError

MAGIC = b"\x50\xed\x55\xba"

_PREFIXES = {1: "compute_", 2: "sm_"}
_PTX = 1
_ZSTD = 1 << 15
_BLACKWELL = 100
_ONE_GPU = 1 << 20
_ONE_FAMILY = 1 << 21
_ENTRY = "<H2xIQ8xHHI8xQ"
_ENTRY_SIZE = 48
_SMALL = 4096
_IRREGULAR_PTX = {(6, 3): (10, 0), (6, 4): (10, 1), (6, 5): (10, 2)} | {
    (8, minor): (12, minor + 1) for minor in (6, 7, 8)
}


@dataclass
class _Formats:
    """What the driver must be able to read."""

    ptx: tuple[int, int] | None = None
    zstd: bool = False


def read_fatbins(region: Region) -> GpuCode:
    """There is one fat binary, or unit, for each source file that was compiled."""
    units: Counter[Unit] = Counter()
    formats = _Formats()
    offset = region.find((MAGIC,), 0)
    while offset is not None:
        header_size, size = region.unpack("<6xHQ", offset)
        if unit := _read_unit(region.part(offset + header_size, size), formats):
            units[unit] += 1
        offset = region.find((MAGIC,), offset + max(header_size + size, len(MAGIC)))
    return GpuCode(dict(units), _first_cuda(*formats.ptx) if formats.ptx else None, formats.zstd)


def read_cubin(elf: Elf) -> GpuCode:
    """A lone cubin. Only the command line that ptxas leaves in it tells `a` and `f` apart."""
    note = elf.section(".note.nv.tkinfo")
    named = re.search(rb"-arch (sm_\d+[af]?)", note.peek(0, note.size)) if note else None
    number = (elf.flags >> 8 if elf.abi_version >= 8 else elf.flags) & 0xFF
    return GpuCode.of([named[1].decode() if named else f"sm_{number}"])


def _read_unit(entries: Region, formats: _Formats) -> Unit:
    """A unit with no functions counts for nothing.

    nvcc adds one when it links, for its own default GPU unless it is told the targets again.
    """
    targets, hollow = set(), True
    offset = 0
    while offset < entries.size:
        kind, header_size, size, minor, major, number, flags = entries.unpack(_ENTRY, offset)
        if header_size < _ENTRY_SIZE:
            raise UnreadableError("its CUDA code is damaged")
        if kind in _PREFIXES:
            suffix = "a" if flags & _ONE_GPU else "f" if flags & _ONE_FAMILY else ""
            targets.add(f"{_PREFIXES[kind]}{number}{suffix}")
        if kind == _PTX:
            formats.ptx = max(formats.ptx or (0, 0), (major, minor))
        # A driver that knows Blackwell knows zstd, and NVIDIA uses it for such code alone.
        formats.zstd |= bool(flags & _ZSTD) and number < _BLACKWELL
        hollow = hollow and size < _SMALL and _is_hollow(entries.peek(offset + header_size, size))
        offset += header_size + size
    return frozenset(() if hollow else targets)


def _is_hollow(payload: bytes) -> bool:
    return payload.startswith(b"\x7fELF") and b".text." not in payload


def _first_cuda(major: int, minor: int) -> str:
    """The CUDA release that brought in a version of the PTX language."""
    regular = (major + (4 if major >= 7 else 3), minor)
    return ".".join(map(str, _IRREGULAR_PTX.get((major, minor), regular)))
