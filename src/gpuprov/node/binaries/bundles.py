"""Clang's offload bundles, in which HIP keeps code for AMD GPUs."""

import re
import struct
import zlib
from collections import Counter

from .code import GpuCode, Unit
from .elf import Elf
from .region import Region, UnreadableError
from .zstd import zstd_head

_PLAIN = b"__CLANG_OFFLOAD_BUNDLE__"
# After the mark and version: the method, the whole size (from version 2), two unused fields.
_COMPRESSED = {b"CCOB\1\0": "<6xH12x", b"CCOB\2\0": "<6xHI12x", b"CCOB\3\0": "<6xHQ16x"}
MAGICS = (_PLAIN, *_COMPRESSED)

_TARGET = re.compile(rb"amdhsa-[a-z]*-(gfx[0-9a-f]+(?:-[0-9]+)?(?:-generic)?|amdgcnspirv)")
_INDEX_BYTES = 1 << 14
_ZLIB = 0


def read_bundles(region: Region) -> GpuCode:
    """There is one bundle, or unit, for each source file that was compiled."""
    units: Counter[Unit] = Counter()
    offset = region.find(MAGICS, 0)
    if offset is None:
        raise UnreadableError("its HIP code is in an unknown form")
    while offset is not None:
        head = region.peek(offset, _INDEX_BYTES)
        unit, size = _index(head) if head.startswith(_PLAIN) else _compressed(region, offset)
        if unit:
            units[unit] += 1
        offset = region.find(MAGICS, offset + max(size, 1))
    return GpuCode(dict(units))


def read_code_object(elf: Elf) -> GpuCode:
    """A lone code object, which names its target in its metadata."""
    note = elf.section(".note")
    if not (named := _TARGET.search(note.peek(0, note.size)) if note else None):
        raise UnreadableError("it does not name its AMD target")
    return GpuCode.of([named[1].decode()])


def _index(head: bytes) -> tuple[Unit, int]:
    """A bundle's targets, without features such as xnack, and its size."""
    targets, end = set(), 0
    try:
        (count,) = struct.unpack_from("<Q", head, len(_PLAIN))
        offset = len(_PLAIN) + 8
        for _ in range(count):
            start, size, length = struct.unpack_from("<QQQ", head, offset)
            offset += 24 + length
            if named := _TARGET.search(head[offset - length : offset]):
                targets.add(named[1].decode())
            end = max(end, start + size)
    except (struct.error, OverflowError):
        raise UnreadableError("its HIP code is damaged") from None
    return frozenset(targets), end


def _compressed(region: Region, offset: int) -> tuple[Unit, int]:
    layout = _COMPRESSED[region.peek(offset, 6)]
    method, *size = region.unpack(layout, offset)
    # The index comes first, and zstd yields nothing until it has a whole block of 128 KiB.
    packed = region.peek(offset + struct.calcsize(layout), 1 << 18)
    try:
        unpack = zlib.decompressobj().decompress if method == _ZLIB else zstd_head
        return _index(unpack(packed, _INDEX_BYTES))[0], size[0] if size else 0
    except zlib.error:
        raise UnreadableError("its HIP code is damaged") from None
