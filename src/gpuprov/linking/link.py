"""Simulated linking of an env: each package is loaded into a Python process of its own."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import filterfalse

from gpuprov.hardware.libraries import LIBSTDCXX, is_cuda_library, is_system_library, stem
from gpuprov.linking.evidence import Clash, Linkage, Part, VendorLibrary
from gpuprov.linking.loader import Load, Preload, Process
from gpuprov.linking.objects import SharedObject
from gpuprov.linking.parts import describe, is_for_gpus, own_code, parts_to_store
from gpuprov.linking.prefix import Installed, Prefix
from gpuprov.linking.roots import family_name, links_torch, roots_of
from gpuprov.node.binaries.code import in_order
from gpuprov.node.binaries.gaps import is_plug_in

_USUAL_MAIN = r"_C|_C_stable\w*|_core|\w+_pybind11_state|_pywrap_tensorflow_internal"
# Namespace packages share an __init__.py, and many wheels ship tests and scripts by mistake.
_HARMLESS_CLASH = re.compile(
    r".*/(__init__|conftest|setup)\.py|[^/]+/[^/]+\.py"
    r"|[^/]+/(tests?|docs?|examples?|scripts|benchmarks?|build)/.*"
)


def link(prefix: Prefix) -> Linkage:
    linked = {name for binary in prefix.owner for name in binary.needed}
    packages = sorted(prefix.packages.values(), key=lambda p: p.name not in ("torch", "pytorch"))
    torch, parts = None, []
    for package in packages:
        linker = _PackageLinker(prefix, package, torch)
        parts += linker.parts(roots_of(package, linked))
        if package.name in ("torch", "pytorch"):
            torch = linker.process
    lacking = sorted({p.package for p in parts if p.opens or any(map(is_cuda_library, p.outside))})
    on_gpu, overlaps = {part.package for part in parts if part.gpu}, tuple(_clashes(prefix))
    return Linkage(
        binaries=len(prefix.owner),
        parts=tuple(sorted(parts, key=lambda part: part.package)),
        vendors=tuple(_vendors(prefix)),
        extras={name: extras for name in lacking if (extras := prefix.packages[name].cuda_extras)},
        needed_by=_needed_by(prefix, on_gpu | {name for c in overlaps for name in c.packages}),
        oldest_cudnn={p.name: p.oldest_cudnn for p in packages if p.oldest_cudnn},
        clashes=overlaps,
        unread={
            package.name: f"{file}: {why}"
            for package in packages
            for file, why in package.manifest.unread.items()
        },
    )


class _PackageLinker:
    def __init__(self, prefix: Prefix, package: Installed, torch: Process | None) -> None:
        """`torch` is a process that has imported it."""
        self.prefix = prefix
        self.package = package
        self.torch = torch
        objects = package.manifest.objects
        is_add_on = package.always_requires("torch") or any(map(links_torch, objects))
        self.process = torch.fork() if torch and is_add_on else Process.of_python(prefix)

    def parts(self, roots: Sequence[SharedObject]) -> list[Part]:
        initial, opened = self.process, {root: self._open(root) for root in roots}
        loads = {root: load for root, load in opened.items() if not self._is_optional(root, load)}
        families = Counter(map(family_name, loads))
        main = self._main_families(loads, families)
        parts = []
        for root in sorted(loads, key=lambda root: (family_name(root) not in main, root.path)):
            family = family_name(root)
            load = loads[root] if self.process is initial else self._open(root)
            part = describe(load, self._hosts, self._preloaded)
            variant_of = _short(family) if families[family] > 1 else None
            parts.append(part.model_copy(update={"main": family in main, "variant_of": variant_of}))
            # What a main part has loaded is there for the others, and is reported once.
            if family in main and not variant_of and root.is_extension:
                self.process = load.process
        return parts_to_store(parts)

    def _is_optional(self, root: SharedObject, load: Load) -> bool:
        """Conda packages declare all they need, so a missing CUDA library is optional (UCX)."""
        is_conda_library = not self.package.is_wheel and not root.is_extension
        return is_conda_library and any(map(is_cuda_library, load.outside))

    def _open(self, root: SharedObject) -> Load:
        if ".so" not in root.name:
            return Process(self.prefix).open(root, lambda _: None)
        return self.process.fork().open(root, self._preloaded)

    def _main_families(self, loads: dict[SharedObject, Load], families: Counter[str]) -> set[str]:
        """The binaries that a package needs: its largest GPU user, and its core extension."""

        def is_for_all_gpus(root: SharedObject) -> bool:
            code = own_code(loads[root])
            for_some = bool(code) and all(is_plug_in(e.path, held) for e, held in code.items())
            return not for_some or families[family_name(root)] > 1 or self._has_main_name(root)

        def rank(root: SharedObject) -> tuple[bool, bool, int]:
            code = own_code(loads[root])
            return self._has_main_name(root), bool(code), sum(each.size for each in {root, *code})

        roots = list(filter(is_for_all_gpus, loads))
        on_gpu = [root for root in roots if is_for_gpus(loads[root])]
        rest = [root for root in roots if root.is_extension] or roots
        lacked = [set(filterfalse(is_system_library, loads[root].outside)) for root in rest]
        any_will_do = len(set(map(family_name, rest))) == 1 or (
            rest and self.package.is_named and set.intersection(*lacked)
        )
        essential = rest if any_will_do else list(filter(self._has_main_name, rest))
        return {family_name(max(kind, key=rank)) for kind in (on_gpu, essential) if kind}

    def _has_main_name(self, root: SharedObject) -> bool:
        folder = re.escape(_short(root.path).partition("/")[0])
        name = rf"{folder}/((lib|capi|python)/)?({_USUAL_MAIN}|(_|lib)?{folder})\.[^/]+"
        is_own = folder.lower() in self.package.name.replace("-", "_")
        return is_own and bool(re.fullmatch(name, _short(root.path)))

    def _preloaded(self, soname: str) -> Preload | None:
        """A package finds the libraries of what it depends on, and torch those of NVIDIA's wheels.

        NVIDIA's wheels load nothing by themselves. Other wheels do, when they are imported.
        """
        if soname == LIBSTDCXX:
            return self._libstdcxx_of_a_dependency
        for path, library in () if is_system_library(soname) else self.prefix.anywhere(soname):
            owner = self.prefix.owner[library]
            is_passive = owner.name.startswith("nvidia-") or is_cuda_library(soname)
            if owner is self.package or (owner.is_wheel and not is_passive):
                return Preload(path)
            if "cuda-pathfinder" in self.package.requires:  # it searches all of the env
                return Preload(path)
            is_torchs = self.torch and library in self.torch.loaded.values()
            if owner in self._dependencies or is_torchs:
                return Preload(path, indirect=True)
        return None

    @cached_property
    def _libstdcxx_of_a_dependency(self) -> Preload | None:
        """A RUNPATH hides the env's copy, but NumPy or the like has loaded that by then."""
        others = (p for p in self._dependencies if self.package.always_requires(p.name))
        users = (each for p in others for each in p.manifest.objects if LIBSTDCXX in each.needed)
        path = f"lib/{LIBSTDCXX}"
        is_loaded = self.prefix.at(path) and any(not each.runpath for each in users)
        return Preload(path) if is_loaded else None

    @cached_property
    def _dependencies(self) -> set[Installed]:
        return self.prefix.dependencies(self.package)

    @cached_property
    def _hosts(self) -> list[SharedObject]:
        python = [self.prefix.python] if self.prefix.python else []
        return [*python, *(each for other in self._dependencies for each in other.manifest.objects)]


def _short(path: str) -> str:
    return path.removeprefix("site-packages/")


def _needed_by(prefix: Prefix, names: set[str]) -> dict[str, list[str]]:
    named = {p.name: prefix.dependencies(p) for p in prefix.packages.values() if p.is_named}
    return {
        name: sorted(user for user, needs in named.items() if prefix.packages[name] in needs)
        for name in sorted(names - named.keys())
    }


def _clashes(prefix: Prefix) -> Iterator[Clash]:
    """Packages that overwrite each other's files."""
    writers: dict[str, tuple[str, int]] = {}
    shared = defaultdict(list)
    for package in prefix.packages.values():
        for path, checksum in package.manifest.checksums.items():
            first, theirs = writers.setdefault(path, (package.name, checksum))
            if theirs != checksum and not _HARMLESS_CLASH.fullmatch(path):
                shared[first, package.name].append(path)
    for pair, paths in shared.items():
        example = min(paths, key=lambda path: (path.endswith(".py"), path))
        is_binary = not example.endswith(".py")
        yield Clash(packages=pair, count=len(paths), example=_short(example), binary=is_binary)


def _vendors(prefix: Prefix) -> Iterator[VendorLibrary]:
    held: defaultdict[tuple[str, str], list[SharedObject]] = defaultdict(list)
    for binary, package in prefix.owner.items():
        if binary.soname and is_cuda_library(binary.soname):
            held[package.name, stem(binary.soname)].append(binary)
    for (name, _), binaries in sorted(held.items()):
        targets = in_order(target for each in binaries if each.code for target in each.code.counts)
        sonames = sorted({each.soname or "" for each in binaries})
        folder = prefix.place(binaries[0].path).rpartition("/")[0]
        yield VendorLibrary(package=name, folder=folder, sonames=sonames, targets=" ".join(targets))
