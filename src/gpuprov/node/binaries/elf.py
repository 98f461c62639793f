"""The parts of a 64-bit, little-endian ELF file that tell where it can run."""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

from .region import Region, UnreadableError

MAGIC = b"\x7fELF\x02\x01"
CUDA_MACHINE = 190
AMDGPU_MACHINE = 224
NEEDED, SONAME, RPATH, RUNPATH = 1, 14, 15, 29

_X86_64_MACHINE = 62
_SECTION = "<IIQQQQIIQQ"
_LONGEST_RUN_PATH = 1 << 14
_LARGEST_NAMES = 1 << 28  # TensorFlow's take 80 MiB
_NO_BITS = 8
_LOCAL, _WEAK = 0, 2
_WEAK_VERSION = 2
_X86_ISA_NEEDED = 0xC0008002
_X86_LEVELS = (None, "x86_64", "x86_64_v2", "x86_64_v3", "x86_64_v4")
# Marks that glibc added in place of a version.
_MARKS = {"GLIBC_ABI_DT_RELR": "GLIBC_2.36"}


class VersionNeed(NamedTuple):
    library: str
    version: str
    """Such as `GLIBC_2.28`."""
    number: int
    """What symbols refer to it by."""


class Elf:
    def __init__(self, file: Region) -> None:
        if file.peek(0, len(MAGIC)) != MAGIC:
            raise UnreadableError("it is no ELF file")
        self._file = file
        self.abi_version, self.machine, table, self.flags, count, names = file.unpack(
            "<8xB9xH20xQI8xHH", 0
        )
        if not table:
            raise UnreadableError("its section table was stripped")
        # Numbers too large for the file header are kept in the first section's.
        first = file.unpack(_SECTION, table)
        count, names = count or first[5], first[6] if names == 0xFFFF else names
        headers = list(file.part(table, count * 64).records(_SECTION))
        if names >= len(headers):
            raise UnreadableError("its section table is damaged")
        strings = file.part(*headers[names][4:6])
        self._headers = {strings.text(header[0]): header for header in headers}

    def section(self, name: str) -> Region | None:
        header = self._headers.get(name)
        if header and header[1] == _NO_BITS:
            raise UnreadableError(f"its {name} section is kept in another file")
        return self._file.part(*header[4:6]) if header else None

    def dynamic(self, tag: int) -> list[str]:
        """The texts that the dynamic section holds under a tag."""
        entries = self.section(".dynamic")
        records = entries.records("<qQ") if entries else ()
        return [self._name(value) for kind, value in records if kind == tag]

    def version_needs(self) -> Iterator[VersionNeed]:
        """Those that the loader insists on."""
        if not (needs := self.section(".gnu.version_r")):
            return
        for start, (library, first, _) in _chain(needs, "<4xIII", 0):
            for _, (flags, index, name, _) in _chain(needs, "<4xHHII", start + first):
                if not flags & _WEAK_VERSION:
                    version = self._name(name)
                    yield VersionNeed(self._name(library), _MARKS.get(version, version), index)

    def version_definitions(self) -> Iterator[str]:
        if definitions := self.section(".gnu.version_d"):
            for start, (first, _) in _chain(definitions, "<12xII", 0):
                yield self._name(definitions.unpack("<I", start + first)[0])

    def symbols(self) -> Iterator[tuple[bytes, bool, int]]:
        """Each dynamic symbol that is defined or required: its name, which, and its version."""
        table, versions = self.section(".dynsym"), self.section(".gnu.version")
        indexes = versions.records("<H") if versions else repeat((0,))
        records = table.records("<IBxH16x") if table else ()
        names = self.section(".dynstr")
        strings = names.read(_LARGEST_NAMES) if names else b""
        for (name, info, section), (index,) in zip(records, indexes, strict=False):
            if (binding := info >> 4) != _LOCAL and (section or binding != _WEAK):
                yield strings[name : strings.find(0, name)], bool(section), index

    def cpu_level(self) -> str | None:
        """The x86-64 level that the binary declares, by archspec's name. Few declare one."""
        note = self.section(".note.gnu.property")
        offset = 16
        while note and self.machine == _X86_64_MACHINE and offset + 12 <= note.size:
            kind, size, bits = note.unpack("<III", offset)
            if kind == _X86_ISA_NEEDED:
                return _X86_LEVELS[(bits & 0b1111).bit_length()]
            offset += 8 + (size + 7) // 8 * 8
        return None

    def _name(self, offset: int) -> str:
        strings = self.section(".dynstr")
        return strings.text(offset, _LONGEST_RUN_PATH) if strings else ""


def _chain(region: Region, layout: str, offset: int) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Records, with their offsets, whose last field is the distance to the next."""
    while True:
        fields = region.unpack(layout, offset)
        yield offset, fields
        if not fields[-1]:
            return
        offset += fields[-1]
