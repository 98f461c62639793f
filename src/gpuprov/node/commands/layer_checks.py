"""Whether a layer's binaries will run on the nodes, by the checks that a build makes."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpuprov.node.agent.entry_points import entry_points
from gpuprov.node.agent.loader import Loader
from gpuprov.node.agent.package_files import Package, packages_in
from gpuprov.node.binaries import missing_code
from gpuprov.node.binaries.code import numbers
from gpuprov.node.binaries.scan import inspect_files
from gpuprov.node.commands import CommandError, envs
from gpuprov.node.commands.activated import environment_after


def problems(layer: Path, prefix: Path) -> Iterator[str]:
    """`prefix` is the generation under the layer. Its lock describes the nodes."""
    packages = [package for package in _packages(layer) if package.libraries]
    if not packages:
        return
    target = envs.stored(prefix, "lock.json")["target"]
    for package in packages:
        yield from (f"{package.names[0]}: {gap}" for gap in _gaps(package, layer, target))
    try:
        env = environment_after(f"{prefix}/.gpuprov/activate.sh", "", {"PATH": os.defpath})
    except CommandError as error:
        yield f"whether its libraries load was not checked: {error}"
        return
    libraries = [path for package in (*_packages(prefix), *packages) for path in package.libraries]
    loader = Loader(prefix / "bin" / "python", env, libraries)
    python = _site_packages(prefix).parent.name.removeprefix("python").rstrip("t")
    gpus = target.get("gpus") or []
    vendor = ("amd" if gpus[0].startswith("gfx") else "nvidia") if gpus else None
    for package in packages:
        if fault := _load_fault(package, loader, python, vendor):
            yield f"{package.names[0]}: {fault}"


def _site_packages(prefix: Path) -> Path:
    return next(prefix.glob("lib/python[0-9]*/site-packages"), prefix / "none").resolve()


def _packages(prefix: Path) -> Iterator[Package]:
    return packages_in(prefix, _site_packages(prefix), prefix / ".gpuprov" / "module-packages")


def _gaps(package: Package, layer: Path, target: dict[str, Any]) -> Iterator[str]:
    cuda, glibc = target.get("cuda"), target.get("glibc")
    for gap in missing_code(map(Path, package.libraries), target.get("gpus") or [], cuda):
        yield gap.removeprefix(f"{_site_packages(layer)}/").removesuffix(".")
    found = inspect_files((path, path) for path in package.libraries)
    if found.glibc and glibc and numbers(found.glibc) > numbers(glibc):
        yield f"it needs glibc {found.glibc}, and the nodes have {glibc}"
    if found.cuda_runtime and cuda and numbers(found.cuda_runtime)[0] > numbers(cuda)[0]:
        yield f"it needs CUDA {found.cuda_runtime}, and the nodes' driver supports {cuda}"


def _load_fault(package: Package, loader: Loader, python: str, vendor: str | None) -> str | None:
    """A module that fails beside others that load is an optional feature."""
    entries = [each for each in entry_points(package, python, vendor) if each.kind != "plug-in"]
    main = [entry.path for entry in entries if entry.kind == "main"]
    if not main and any(not loader.libraries([entry.path]) for entry in entries):
        return None
    for path in main or [entry.path for entry in entries[:1]]:
        faults = loader.libraries([path])
        # The package's own Python may first load a library that has the symbols.
        faults.symbols = [] if faults.libraries else loader.defined_nowhere(faults.symbols)
        if faults:
            return f"{path.rpartition('-packages/')[2]} {faults}"
    return None
