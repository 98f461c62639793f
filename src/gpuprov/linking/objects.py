"""What the dynamic loader sees in one library or program."""

import re
from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from hashlib import blake2b

from gpuprov.node.binaries import elf
from gpuprov.node.binaries.binary import embedded_code
from gpuprov.node.binaries.code import GpuCode
from gpuprov.node.binaries.gaps import is_vendor_library

# Symbols of these libraries are judged by their versions alone.
_TOOLCHAIN_VERSION = re.compile(r"(GLIBC|GLIBCXX|CXXABI|GCC)_")
_FAMILY = re.compile(rb"_Z(?:T[VIS])?NK?(\d{1,2})|_?(Py)|([a-z]{3,})[A-Z_]")
_FAMILY_MEMBERS = 3
_VERSIONED_LIBRARY = re.compile(rb"lib[A-Za-z][\w-]{1,40}\.so\.\d[\d.]{0,12}(?=\0)")
_NUMPY_MODULE = re.compile(rb"numpy\.(_core|core(?=\._multiarray_umath))")
_SCAN_BYTES, _SCAN_OVERLAP = 1 << 22, 64
_REMEMBERED_IMPORTS = 1 << 13  # Most extension modules import the same symbols.


@dataclass(frozen=True, eq=False)
class SharedObject:
    path: str
    size: int
    soname: str | None = None
    needed: list[str] = field(default_factory=list)
    rpath: list[str] = field(default_factory=list)
    runpath: list[str] = field(default_factory=list)
    version_needs: dict[str, list[str]] = field(default_factory=dict)
    """By library."""
    version_definitions: list[str] = field(default_factory=list)
    imports: dict[str, list[str]] = field(default_factory=dict)
    """Symbols, by the library that their version names, or else under the empty name."""
    exports: "array[int]" = field(default_factory=lambda: array("Q"))
    """Sorted hashes, since the names of a large env's symbols take hundreds of megabytes."""
    families: list[str] = field(default_factory=list)
    """The C++ namespaces and C prefixes of what it exports."""
    is_extension: bool = False
    is_program: bool = False
    mentions: list[str] = field(default_factory=list)
    """Libraries that are named among its strings, so that it may open them as it runs."""
    numpy_1_only: bool = False
    cpu: str | None = None
    code: GpuCode | None = None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @staticmethod
    def any_defines(libraries: Iterable["SharedObject"], symbol: str) -> bool:
        wanted = _hash_of_import(symbol)
        for library in libraries:
            at = bisect_left(exports := library.exports, wanted)
            if at < len(exports) and exports[at] == wanted:
                return True
        return False


def read_object(binary: elf.Elf, path: str, size: int) -> SharedObject:
    needs = list(binary.version_needs())
    by_number = {need.number: need for need in needs}
    imports: dict[str, list[str]] = {}
    exports, families, is_extension = [], Counter[str](), False
    for symbol, is_defined, number in binary.symbols():
        if is_defined:
            exports.append(_hash(symbol))
            families[family_of(symbol)] += 1
            is_extension = is_extension or symbol.startswith((b"PyInit_", b"PyModExport_"))
        elif not (need := by_number.get(number)) or not _TOOLCHAIN_VERSION.match(need.version):
            imports.setdefault(need.library if need else "", []).append(symbol.decode("latin-1"))
    version_needs: dict[str, list[str]] = {}
    for need in needs:
        version_needs.setdefault(need.library, []).append(need.version)
    code = embedded_code(binary)
    mentions, numpy_modules, uses_numpy = set(), set(), False
    for chunk in () if is_vendor_library(path) else _constants(binary):
        mentions |= {name.decode() for name in _VERSIONED_LIBRARY.findall(chunk)}
        numpy_modules |= set(_NUMPY_MODULE.findall(chunk))
        uses_numpy = uses_numpy or b"_ARRAY_API" in chunk
    return SharedObject(
        path=path,
        size=size,
        soname=next(iter(binary.dynamic(elf.SONAME)), None),
        needed=binary.dynamic(elf.NEEDED),
        rpath=_folders(binary, elf.RPATH),
        runpath=_folders(binary, elf.RUNPATH),
        version_needs=version_needs,
        version_definitions=list(binary.version_definitions()),
        imports=imports,
        exports=array("Q", sorted(exports)),
        families=sorted(name for name, n in families.items() if name and n >= _FAMILY_MEMBERS),
        is_extension=is_extension,
        is_program=binary.section(".interp") is not None,
        mentions=sorted(mentions),
        # What is built for NumPy 2 tries numpy._core first.
        numpy_1_only=uses_numpy and numpy_modules == {b"core"},
        cpu=binary.cpu_level(),
        code=code if code.units else None,
    )


def family_of(symbol: bytes) -> str:
    """`c10` of a symbol in that C++ namespace, `nccl` of `ncclAllReduce`, or else nothing."""
    if not (match := _FAMILY.match(symbol)):
        return ""
    if match[1]:
        return symbol[match.end() : match.end() + int(match[1])].decode("latin-1")
    return (match[2] or match[3]).decode()


@lru_cache(_REMEMBERED_IMPORTS)
def family_of_import(symbol: str) -> str:
    return family_of(symbol.encode("latin-1"))


@lru_cache(_REMEMBERED_IMPORTS)
def _hash_of_import(symbol: str) -> int:
    return _hash(symbol.encode("latin-1"))


def _hash(symbol: bytes) -> int:
    return int.from_bytes(blake2b(symbol, digest_size=8).digest())


def _folders(binary: elf.Elf, tag: int) -> list[str]:
    return [folder for path in binary.dynamic(tag) for folder in path.split(":") if folder]


def _constants(binary: elf.Elf) -> Iterator[bytes]:
    if section := binary.section(".rodata"):
        for offset in range(0, section.size, _SCAN_BYTES):
            yield section.peek(offset, _SCAN_BYTES + _SCAN_OVERLAP)
