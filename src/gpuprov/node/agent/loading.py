"""Whether an env's binaries load, and which failures stop its build."""

import os
import re
import subprocess
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from gpuprov.node.agent import AgentError
from gpuprov.node.agent.context import BuildContext, Environment
from gpuprov.node.agent.entry_points import EntryPoint, entry_points
from gpuprov.node.agent.loader import Faults, Loader
from gpuprov.node.agent.package_files import Package, packages_in

_BATCH = 200  # LD_PRELOAD holds 128 KiB.
_IMPORT_SECONDS = 600
_MAX_IMPORTS = 3
_CORE_MODULES = ("c", "core", "ext", "qtcore")
_LOAD = "import ctypes, sys; __import__(sys.argv[1]); ctypes.CDLL(sys.argv[2])"
_ADVICE = (
    "Add what is missing to the env file or the profile, or pin builds that suit each other. "
    "To publish it as it is, set `waive: {compatibility: REASON}` on the env."
)


@dataclass(frozen=True)
class Failure:
    package: Package
    entry: EntryPoint
    faults: Faults
    is_essential: bool = False


def check_loading(
    context: BuildContext, named: Collection[str], env: Environment
) -> dict[str, str]:
    """Returns the dependencies that are left unchecked, each with the reason."""
    context.announce("loading the binaries")
    check = _LoadCheck(context, named, env)
    with ThreadPoolExecutor(context.cpus) as pool:
        failures = [each for found in pool.map(check.failures, check.packages) for each in found]
    if optional := [failure for failure in failures if not failure.is_essential]:
        print(f"optional binaries that do not load: {_by_package(optional)}", flush=True)
    errors, unchecked = [], {}
    for failure in (failure for failure in failures if failure.is_essential):
        name = failure.package.names[0]
        problem = f"{_short(context, failure.entry.path)} {failure.faults}"
        if failure.faults.libraries and not check.is_named(failure.package):
            print(f"warning: {name}: {problem}", flush=True)
            unchecked[name] = f"it is only a dependency, and {problem}"
        else:
            errors.append(f"{name}: {problem}")
    if errors:
        raise AgentError("\n".join([*dict.fromkeys(errors), _ADVICE]))
    return unchecked


class _LoadCheck:
    def __init__(self, context: BuildContext, named: Collection[str], env: Environment) -> None:
        self._context, self._named, self._env = context, named, env
        from_modules = context.own / "module-packages"
        self.packages = list(packages_in(context.prefix, context.site_packages, from_modules))
        libraries = [path for package in self.packages for path in package.libraries]
        self._loader = Loader(context.python, env, libraries)

    def is_named(self, package: Package) -> bool:
        """An extra, as in jax[cuda13], brings a package's GPU half under a longer name."""
        stems = (re.sub(r"-(cuda|rocm|hip)-?\d+.*", "", name) for name in package.names)
        return any(name in self._named for name in (*package.names, *stems))

    def failures(self, package: Package) -> list[Failure]:
        """Has at most one that is essential: the rest would repeat it."""
        python = self._context.site_packages.parent.name.removeprefix("python").rstrip("t")
        entries = list(entry_points(package, python, self._context.plan.gpu_vendor))
        if self.is_named(package):
            programs = filter(self._loader.can_trace, package.programs)
            entries += [EntryPoint(path, "program") for path in programs]
        failed = [Failure(package, *each) for each in self._trace(entries) if each[1]]
        suspects = [failure for failure in failed if self._is_needed(failure, failed, entries)]
        suspects.sort(key=lambda failure: failure.entry.kind != "main")
        optional = [failure for failure in failed if failure not in suspects]
        first = next(filter(self._confirmed, suspects[:_MAX_IMPORTS]), None)
        return [*optional, replace(first, is_essential=True)] if first else optional

    def _trace(self, entries: Sequence[EntryPoint]) -> Iterator[tuple[EntryPoint, Faults]]:
        for entry in entries:
            if entry.kind == "program":
                yield entry, self._loader.program(entry.path)
            elif entry.kind == "plug-in":
                yield entry, self._loader.libraries([entry.path], bind=False)
        # Together first, since most packages are sound and some have hundreds of modules.
        libraries = [entry for entry in entries if entry.kind in ("main", "module")]
        for start in range(0, len(libraries), _BATCH):
            batch = libraries[start : start + _BATCH]
            if self._loader.libraries([entry.path for entry in batch]):
                yield from ((entry, self._loader.libraries([entry.path])) for entry in batch)

    def _is_needed(
        self, failure: Failure, failed: Sequence[Failure], entries: Sequence[EntryPoint]
    ) -> bool:
        kind, path, faults = failure.entry.kind, failure.entry.path, failure.faults
        if kind in ("main", "plug-in"):
            return kind == "main"
        stem = _stem(failure).strip("_").lower().replace("_", "-")
        is_at_top = _short(self._context, path).count("/") <= 1
        if (is_at_top or kind == "program") and stem in (*failure.package.names, *_CORE_MODULES):
            return True
        # Beside others that load, it is an optional feature, unless it was built for another ABI.
        # Deeper in a package lie bridges to other packages, as cuda.core's to torch.
        is_mismatched = faults.versions or (is_at_top and path in faults.users)
        if is_mismatched and not faults.libraries and self.is_named(failure.package):
            return True
        return sum(f.entry.kind == kind for f in failed) == sum(e.kind == kind for e in entries)

    def _confirmed(self, failure: Failure) -> bool:
        """A package's own Python may load what its binary lacks, even from outside the env."""
        faults = failure.faults
        if failure.entry.kind == "program":
            return True
        only_symbols = not replace(faults, symbols=[])
        if only_symbols and not self._loader.defined_nowhere(faults.symbols):
            return False
        module = re.search(r".*-packages/(\w+)/", failure.entry.path)
        allowed = {name.partition(".")[0] for name in self._context.plan.contents.imports}
        if not module or (allowed and module[1] not in allowed):
            return True
        command = [self._context.python, "-c", _LOAD, module[1], failure.entry.path]
        try:
            done = subprocess.run(
                command, env=self._env, cwd="/", capture_output=True, timeout=_IMPORT_SECONDS
            )
        except subprocess.TimeoutExpired:
            return True
        return done.returncode != 0


def _by_package(failures: Sequence[Failure]) -> str:
    stems: dict[str, set[str]] = {}
    for failure in failures:
        stems.setdefault(failure.package.names[0], set()).add(_stem(failure))
    return ", ".join(f"{name} ({' '.join(sorted(found))})" for name, found in stems.items())


def _stem(failure: Failure) -> str:
    return os.path.basename(failure.entry.path).partition(".")[0]


def _short(context: BuildContext, path: str) -> str:
    return path.removeprefix(f"{context.prefix}/").rpartition("-packages/")[2]
