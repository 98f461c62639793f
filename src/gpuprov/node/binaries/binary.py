"""Inspecting one file."""

import re
from collections.abc import Iterable

from . import bundles, elf, fatbin
from .code import GpuCode
from .inspection import Inspection, newest
from .region import Region, UnreadableError

MAGICS = (elf.MAGIC, fatbin.MAGIC, *bundles.MAGICS)
MAGIC_SIZE = max(map(len, MAGICS))


def inspect_binary(descriptor: int, name: str) -> Inspection:
    """What an open file holds and needs: nothing at all, if it is no binary."""
    file = Region.whole(descriptor)
    head = file.peek(0, MAGIC_SIZE)
    try:
        if head.startswith(elf.MAGIC):
            return _inspect_elf(elf.Elf(file), name)
        if head.startswith(MAGICS):
            read = fatbin.read_fatbins if head.startswith(fatbin.MAGIC) else bundles.read_bundles
            return Inspection(_named(name, read(file)), binaries=1)
    except UnreadableError as error:
        return Inspection(unread={name: str(error)})
    return Inspection()


def _inspect_elf(binary: elf.Elf, name: str) -> Inspection:
    if binary.machine == elf.CUDA_MACHINE:
        return Inspection({name: fatbin.read_cubin(binary)}, binaries=1)
    if binary.machine == elf.AMDGPU_MACHINE:
        return Inspection({name: bundles.read_code_object(binary)}, binaries=1)
    versions = [need.version for need in binary.version_needs()]
    return Inspection(
        code=_named(name, embedded_code(binary)),
        glibc=highest("GLIBC_", versions),
        glibcxx=highest("GLIBCXX_", versions),
        cxxabi=highest("CXXABI_", versions),
        cpu=binary.cpu_level(),
        cuda_runtime=highest(r"libcudart(?:-\w+)?\.so\.", binary.dynamic(elf.NEEDED)),
        binaries=1,
    )


def embedded_code(binary: elf.Elf) -> GpuCode:
    cuda_section = binary.section(".nv_fatbin") or binary.section("__nv_relfatbin")
    hip_section = binary.section(".hip_fatbin")
    cuda = fatbin.read_fatbins(cuda_section) if cuda_section else GpuCode()
    hip = bundles.read_bundles(hip_section) if hip_section else GpuCode()
    return GpuCode({**cuda.units, **hip.units}, cuda.ptx_cuda, cuda.zstd)


def _named(name: str, code: GpuCode) -> dict[str, GpuCode]:
    return {name: code} if code.units else {}


def highest(prefix: str, names: Iterable[str]) -> str | None:
    """The highest version that follows a prefix, such as 2.28 of `GLIBC_2.28`."""
    matches = (re.fullmatch(prefix + r"(\d[\d.]*)", name) for name in names)
    return newest(match[1] for match in matches if match)
