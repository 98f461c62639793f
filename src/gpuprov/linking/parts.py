"""Summing up what one binary brings into a process."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gpuprov.hardware import libraries
from gpuprov.hardware.versions import version_key
from gpuprov.linking.evidence import Code, Exposed, Part, Undefined
from gpuprov.linking.loader import Load, Preloader
from gpuprov.linking.objects import SharedObject
from gpuprov.linking.roots import uses_gpu
from gpuprov.node.binaries.binary import highest
from gpuprov.node.binaries.code import GpuCode
from gpuprov.node.binaries.gaps import is_driver_library, is_vendor_library
from gpuprov.node.binaries.inspection import newest

# RHEL 7's, which are the oldest that an env is solved for.
_OLDEST_GLIBC, _OLDEST_LIBSTDCXX = (2, 17), 19
# The other CUDA libraries are for profilers and special cases, and are optional.
_REQUIRED = {f"lib{name}" for name in ("cublas", "cudnn", "cufft", "curand", "cusolver")}
_REQUIRED |= {"libcusparse", "libnvrtc"}
# From cuDNN 8 on, a small library opens the rest by name. Some wheels bundle only that one.
_CUDNN_FRONT = re.compile(r"libcudnn(?:-\w+)?\.so\.([89]|\d\d)[.\d]*")
_CUDNN_OPS = ("ops", "ops_infer")


def describe(load: Load, hosts: Sequence[SharedObject], preloader: Preloader) -> Part:
    root, code = load.objects[0], own_code(load)
    glibc = highest("GLIBC_", _versions(load, None))
    from_node = _versions(load, libraries.LIBSTDCXX) if libraries.LIBSTDCXX in load.outside else []
    libstdcxx = libraries.libstdcxx_needed(from_node)
    needed = [name for each in (*load.own, *code) for name in each.needed]
    opened = {
        names: next(filter(None, map(preloader, names)), None)
        for names in _not_found_by_dlopen(load)
    }
    ptx_cuda = newest(held.ptx_cuda for held in code.values())
    return Part(
        package=load.process.prefix.owner[root].name,
        file=root.path.removeprefix("site-packages/"),
        gpu=is_for_gpus(load),
        glibc=glibc if glibc and version_key(glibc) > _OLDEST_GLIBC else None,
        libstdcxx=libstdcxx if libstdcxx > _OLDEST_LIBSTDCXX else 0,
        cpu=newest(each.cpu for each in load.objects if each.cpu != "x86_64"),
        cuda=libraries.cuda_of(needed) or (ptx_cuda and ptx_cuda.partition(".")[0]),
        numpy_1_only=any(each.numpy_1_only for each in load.own),
        outside=sorted(name for name in load.outside if not _is_system_or_driver(name)),
        opens=sorted(names for names, preload in opened.items() if not preload),
        preloaded=any(each and each.indirect for each in (*load.preloads, *opened.values())),
        undefined=list(_undefined(load, hosts)),
        exposed=dict(_exposed(load)),
        code={each.name: Code.of(held) for each, held in code.items()},
    )


def own_code(load: Load) -> dict[SharedObject, GpuCode]:
    """Vendors' libraries choose their kernels as they run, and are judged apart."""
    own = (each for each in load.objects if each not in load.foreign)
    return {each: each.code for each in own if each.code and not is_vendor_library(each.path)}


def is_for_gpus(load: Load) -> bool:
    return bool(own_code(load)) or any(map(uses_gpu, load.own))


def parts_to_store(parts: Sequence[Part]) -> list[Part]:
    """Those that could affect a verdict, and of the rest the strictest in each requirement."""
    kept = {
        part.variant_of or part.file
        for part in parts
        if part.outside or part.opens or part.undefined or part.code or (part.main and part.gpu)
    }
    plain = [p for p in parts if (p.main or not p.variant_of) and not p.outside]
    needs: Sequence[Callable[[Part], Any]] = (
        lambda part: version_key(part.glibc),
        lambda part: part.libstdcxx,
        lambda part: part.cpu or "",
        lambda part: part.numpy_1_only,
    )
    for need in needs:
        if plain and need(strictest := max(plain, key=need)):
            kept.add(strictest.variant_of or strictest.file)
    return [part for part in parts if (part.variant_of or part.file) in kept]


def _is_system_or_driver(soname: str) -> bool:
    return libraries.is_system_library(soname) or is_driver_library(soname)


def _versions(load: Load, library: str | None) -> list[str]:
    needs = (need for each in load.objects for need in each.version_needs.items())
    return [version for name, versions in needs if library in (name, None) for version in versions]


def _not_found_by_dlopen(load: Load) -> Iterator[tuple[str, ...]]:
    """CUDA libraries that GPU code names among its strings, each with its possible names."""
    wanted: defaultdict[tuple[SharedObject, str], set[str]] = defaultdict(set)
    linked = set(map(libraries.stem, load.process.loaded))
    for binary in own_code(load):
        for name in binary.mentions:
            if (library := libraries.stem(name)) in _REQUIRED - linked:
                wanted[binary, library].add(name)
    for binary in load.objects:
        if front := _CUDNN_FRONT.fullmatch(binary.name):
            wanted[binary, "libcudnn"] |= {f"libcudnn_{part}.so.{front[1]}" for part in _CUDNN_OPS}
    for (binary, _), names in wanted.items():
        if not any(load.process.finds(n, load.search_paths[binary]) for n in names):
            yield tuple(sorted(names))


def _undefined(load: Load, hosts: Sequence[SharedObject]) -> Iterator[Undefined]:
    for binary in load.objects:
        lacking = defaultdict(list)
        for symbol, library in load.process.undefined(binary, hosts):
            lacking[library].append(symbol)
        for library, symbols in lacking.items():
            yield Undefined(
                user=binary.name,
                library=library.soname or library.name,
                package=load.process.prefix.owner[library].name,
                count=len(symbols),
                example=min(symbols, key=len),
            )


def _exposed(load: Load) -> Iterator[tuple[str, Exposed]]:
    fronts = {e.soname for e in load.objects if e.runpath and _CUDNN_FRONT.fullmatch(e.name)}
    for name in sorted(filter(libraries.is_cuda_library, load.exposed | set(filter(None, fronts)))):
        if library := load.process.loaded.get(name):
            symbols = (symbol for each in load.objects for symbol in each.imports.get(name, ()))
            releases = (re.search(r"_(\d\d)_(\d)$", symbol) for symbol in symbols)
            needs = newest(".".join(match.groups()) for match in releases if match)
            yield name, Exposed(package=load.process.prefix.owner[library].name, needs=needs)
