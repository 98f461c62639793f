"""The parts of a 64-bit, little-endian ELF file that tell where it can run."""

from collections.abc import Iterator

from .region import Region, UnreadableError

MAGIC = b"\x7fELF\x02\x01"
CUDA_MACHINE = 190
AMDGPU_MACHINE = 224

_X86_64_MACHINE = 62
_SECTION = "<IIQQQQIIQQ"
_NO_BITS = 8
_NEEDED = 1
_WEAK_VERSION = 2
_X86_ISA_NEEDED = 0xC0008002
_X86_LEVELS = (None, "x86_64", "x86_64_v2", "x86_64_v3", "x86_64_v4")


class Elf:
    def __init__(self, file: Region) -> None:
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

    def libraries(self) -> list[str]:
        dynamic, strings = self.section(".dynamic"), self.section(".dynstr")
        if not dynamic or not strings:
            return []
        return [strings.text(value) for tag, value in dynamic.records("<qQ") if tag == _NEEDED]

    def symbol_versions(self) -> Iterator[str]:
        """Those that the loader insists on, such as `GLIBC_2.28`."""
        needs, strings = self.section(".gnu.version_r"), self.section(".dynstr")
        if not needs or not strings:
            return
        for library, (first, _) in _chain(needs, "<8xII", 0):
            for _, (flags, name, _) in _chain(needs, "<4xH2xII", library + first):
                if not flags & _WEAK_VERSION:
                    yield strings.text(name)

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


def _chain(region: Region, layout: str, offset: int) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Records, with their offsets, whose last field is the distance to the next."""
    while True:
        fields = region.unpack(layout, offset)
        yield offset, fields
        if not fields[-1]:
            return
        offset += fields[-1]
