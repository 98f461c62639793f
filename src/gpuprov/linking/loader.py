"""A simulation of glibc's dynamic loader."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from gpuprov.hardware.libraries import is_cuda_library, is_system_library
from gpuprov.linking.objects import SharedObject, family_of_import
from gpuprov.linking.prefix import Prefix
from gpuprov.node.binaries.gaps import is_driver_library

# The system defines these symbols too, so the env need not.
_SYSTEM_FAMILIES = {"", "__cxxabiv1", "__gnu_cxx", "clock", "malloc", "posix", "pthread", "sem"}


@dataclass(frozen=True)
class Preload:
    """A library that the loader cannot find, but that Python code would have loaded first."""

    path: str
    indirect: bool = False
    """It is a vendor's library, which torch or the package's own Python code must load."""


Preloader = Callable[[str], Preload | None]


@dataclass
class Load:
    """What opening one binary adds to a process."""

    process: "Process"
    objects: list[SharedObject]
    outside: set[str] = field(default_factory=set)
    """The libraries that the env lacks, and that the node must provide."""
    exposed: set[str] = field(default_factory=set)
    """The env's libraries that one of the same name on LD_LIBRARY_PATH would hide."""
    own: list[SharedObject] = field(default_factory=list)
    """Those of the package that was opened."""
    foreign: set[SharedObject] = field(default_factory=set)
    """Those of other wheels, whose GPU code is judged with those wheels."""
    search_paths: dict[SharedObject, list[str]] = field(default_factory=dict)
    preloads: list[Preload] = field(default_factory=list)


@dataclass
class Process:
    prefix: Prefix
    rpath: Sequence[str] = ()
    """The program's own, which serves every library that has no RUNPATH."""
    loaded: dict[str, SharedObject | None] = field(default_factory=dict)
    """By soname. None stands for the node's own."""

    @classmethod
    def of_python(cls, prefix: Prefix) -> "Process":
        python = prefix.python
        return cls(prefix, _folders(python.rpath, "bin/python") if python else ["lib"])

    def fork(self) -> "Process":
        return Process(self.prefix, self.rpath, dict(self.loaded))

    def open(self, root: SharedObject, preloader: Preloader) -> Load:
        """Breadth first, as the order decides whose run path finds a library."""
        load = Load(self, [root])
        self.loaded.setdefault(root.soname or root.path, root)
        queue = [(root, self.prefix.place(root.path), list(self.rpath))]
        for binary, path, inherited in queue:
            rpath = inherited if binary.runpath else [*_folders(binary.rpath, path), *inherited]
            folders = _folders(binary.runpath, path) if binary.runpath else rpath
            load.search_paths[binary] = folders
            for name in binary.needed:
                if name not in self.loaded:
                    found = self._search(name, folders, path)
                    if found and binary.runpath:
                        load.exposed.add(name)
                    if not found and (preload := preloader(name)):
                        found = preload.path
                        load.preloads.append(preload)
                    library = self.loaded[name] = self.prefix.at(found) if found else None
                    if found and library and library not in load.objects:
                        load.objects.append(library)
                        queue.append((library, found, rpath))
                if not self.loaded[name]:
                    load.outside.add(name)
        owners = {each: self.prefix.owner[each] for each in load.objects}
        load.own = [each for each, package in owners.items() if package is owners[root]]
        load.foreign = {e for e, p in owners.items() if p.is_wheel and p is not owners[root]}
        return load

    def finds(self, name: str, folders: Sequence[str]) -> bool:
        """Whether dlopen would find it."""
        return bool(self.loaded.get(name) or self._search(name, folders, ""))

    def undefined(
        self, binary: SharedObject, hosts: Sequence[SharedObject]
    ) -> Iterator[tuple[str, SharedObject]]:
        """The symbols and versions that one of the env's libraries should have, and which one.

        `hosts` are binaries that it does not link to, but that may be in the process.
        """
        linked = [library for name in binary.needed if (library := self.loaded.get(name))]
        scope = list(dict.fromkeys([*linked, *filter(None, self.loaded.values()), *hosts]))
        for name, versions in binary.version_needs.items():
            if (library := self.loaded.get(name)) and library.version_definitions:
                yield from ((v, library) for v in versions if v not in library.version_definitions)
        providers = self._providers(binary, linked, scope)
        for name, symbols in binary.imports.items():
            for symbol in symbols:
                library = self.loaded.get(name) if name else providers.get(family_of_import(symbol))
                if library and not SharedObject.any_defines(chain([library], scope), symbol):
                    yield symbol, library

    def _providers(
        self, binary: SharedObject, linked: Sequence[SharedObject], scope: Sequence[SharedObject]
    ) -> dict[str, SharedObject]:
        """Where a symbol without a version should be, by its family. The rest are the node's."""
        outside = [name for name in binary.needed if not self.loaded.get(name)]
        known = (is_system_library, is_driver_library, is_cuda_library)
        if not all(any(test(name) for test in known) for name in outside):
            return {}
        python = [self.prefix.python] if self.prefix.python in scope else []
        providers = {
            family: library
            for library in sorted([*linked, *filter(None, python)], key=lambda each: each.size)
            for family in library.families
            if family not in _SYSTEM_FAMILIES and (library not in python or family == "Py")
        }
        return {f: p for f, p in providers.items() if not any(f"lib{f}" in n for n in outside)}

    def _search(self, name: str, folders: Sequence[str], requester: str) -> str | None:
        paths = _folders([name], requester) if "/" in name else (f"{f}/{name}" for f in folders)
        return next((path for path in paths if self.prefix.at(path)), None)


def _folders(entries: Sequence[str], requester: str) -> list[str]:
    """Those within the env. An absolute one is the node's, or that of the machine that built it."""
    origin = posixpath.dirname(requester)
    matches = (re.fullmatch(r"\$(?:ORIGIN|\{ORIGIN\})(.*)", entry) for entry in entries)
    return [posixpath.normpath(origin + match[1]) for match in matches if match]
