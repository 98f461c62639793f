"""Asking the system's loader about binaries, as `ldd -r` does. None of their code runs."""

import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpuprov.node.agent.symbols import defined_among, interpreter
from gpuprov.node.binaries.gaps import is_driver_library

# The driver belongs to the node, and the computation finds it missing.
_DRIVER_SYMBOL = re.compile(r"(cu|nvml)[A-Z]")
_NEVER_LOADED = re.compile(r"/(sysroot|stubs)/")

_MISSING = re.compile(r"^\t(\S+) => not found", re.MULTILINE)
_VERSION = re.compile(r"(\S+): version `([^']+)' not found")
_UNDEFINED = re.compile(r"undefined symbol: ([^\s,]+).*\t\((.*)\)")
_UNDEFINED_VERSION = re.compile(r"symbol (\S+?),? version \S+ not defined in file .*\t\((.*)\)")
_NOT_PRELOADED = re.compile(r"object '(.*)' from LD_PRELOAD cannot be preloaded \((.*)\)")
_FATAL = re.compile(r"error while loading shared libraries: (.*)")


@dataclass
class Faults:
    libraries: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    """Each version that is needed, and the library that lacks it."""
    symbols: list[str] = field(default_factory=list)
    rejection: str = ""
    users: set[str] = field(default_factory=set)
    """The files that use those symbols."""

    def __bool__(self) -> bool:
        return bool(self.libraries or self.versions or self.symbols or self.rejection)

    def __str__(self) -> str:
        """The first cause alone, since a missing library leaves all its symbols undefined."""
        if self.libraries:
            return f"needs {_some(self.libraries)}, which nothing provides"
        if self.versions:
            version, library = next(iter(self.versions.items()))
            return f"needs version {version}, which {library} lacks"
        if self.symbols:
            return f"has undefined symbols: {_some(self.symbols)}"
        return f"is rejected by the loader: {self.rejection}"


class Loader:
    """A package may load any of the env's `libraries` by path, as torch does NVIDIA's wheels.

    So what one of them provides does not count as missing.
    """

    def __init__(self, python: Path, env: dict[str, str], libraries: Iterable[str]) -> None:
        self._python = os.path.realpath(python)
        self._loader = interpreter(self._python) or ""
        self._env = env
        self._libraries = [path for path in libraries if not _NEVER_LOADED.search(path)]
        # The shortest path wins: that in lib/, rather than a compiler's or a wheel's own copy.
        longest_first = sorted(self._libraries, key=len, reverse=True)
        self._by_name = {os.path.basename(path): path for path in longest_first}

    def can_trace(self, program: str) -> bool:
        """Any other kind of program might really run."""
        own = interpreter(program)
        return own is not None and os.path.basename(own) == os.path.basename(self._loader)

    def libraries(self, paths: Sequence[str], bind: bool = True) -> Faults:
        """In the env's Python, whose symbols and run path an extension module relies on."""
        return self._trace_with_preloads(self._python, paths, bind)

    def program(self, path: str) -> Faults:
        return self._trace_with_preloads(os.path.realpath(path), [], bind=True)

    def defined_nowhere(self, symbols: Sequence[str]) -> list[str]:
        """Slow, as it reads every library."""
        wanted = set(symbols)
        for path in self._libraries:
            if wanted and not os.path.islink(path):
                wanted -= defined_among(path, wanted)
        return [symbol for symbol in symbols if symbol in wanted]

    def _trace_with_preloads(self, program: str, paths: Sequence[str], bind: bool) -> Faults:
        preloads: list[str] = []
        while True:
            faults = self._trace(program, [*preloads, *paths], bind)
            names = map(os.path.basename, [*faults.libraries, *faults.versions.values()])
            found = {self._by_name[name] for name in names if name in self._by_name}
            if found <= set(preloads):
                return faults
            preloads += sorted(found - set(preloads))

    def _trace(self, program: str, preload: Sequence[str], bind: bool) -> Faults:
        env = self._env | {"LD_TRACE_LOADED_OBJECTS": "1", "LC_ALL": "C"}
        env |= {"LD_WARN": "1", "LD_BIND_NOW": "1"} if bind else {}
        env["LD_PRELOAD"] = " ".join([env.get("LD_PRELOAD", ""), *preload])
        done = subprocess.run([self._loader, program], env=env, capture_output=True)
        output = os.fsdecode(done.stdout + done.stderr)
        missing = set(_MISSING.findall(output))
        of_driver = set(filter(is_driver_library, missing))
        undefined = _UNDEFINED.findall(output) + _UNDEFINED_VERSION.findall(output)
        if program != self._python:  # A program binds lazily, and may use little of a library.
            undefined = [(name, user) for name, user in undefined if user == program]
        symbols = {name for name, _ in undefined if not _DRIVER_SYMBOL.match(name)}
        if of_driver:  # Any C function might be the driver's.
            symbols = {name for name in symbols if name.startswith(("_Z", "Py", "_Py"))}
        # The loader passes over what a profile preloads in vain, and so do jobs.
        rejections = [why for name, why in _NOT_PRELOADED.findall(output) if name in preload]
        return Faults(
            sorted(missing - of_driver),
            {version: library for library, version in _VERSION.findall(output)},
            sorted(symbols),
            [*rejections, *_FATAL.findall(output), ""][0],
            {user for name, user in undefined if name in symbols},
        )


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
