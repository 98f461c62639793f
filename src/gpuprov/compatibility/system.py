"""What an env needs apart from GPUs: glibc, the CPU, and libraries that go together."""

import re
from collections.abc import Iterator

from gpuprov.compatibility.contents import EnvContents
from gpuprov.compatibility.packages import PIP, Package
from gpuprov.compatibility.verdicts import Hold, Result
from gpuprov.hardware.cpu import runs_on
from gpuprov.hardware.target import Target
from gpuprov.hardware.versions import older, version_key

_OLD_MANYLINUX = {"1": "2.5", "2010": "2.12", "2014": "2.17"}


def judge_system(contents: EnvContents, target: Target) -> Iterator[Result]:
    """An undeclared glibc or CPU passes: a lock is solved for the nodes' own."""
    for name, glibc in _glibc_needs(contents):
        if reason := glibc_problem(name, glibc, target):
            yield Result("fails", reason, "Use an older release of it, or conda-forge's build.")
    for name, level in _cpu_needs(contents):
        if reason := cpu_problem(name, level, target):
            yield Result("fails", reason, "Use a build for an older CPU.")
    yield from _mkl_results(contents)


def glibc_problem(who: str, needed: str | None, target: Target) -> str | None:
    too_old = needed and target.glibc and version_key(target.glibc) < version_key(needed)
    return f"{who} needs glibc {needed}, not {target.glibc}." if too_old else None


def cpu_problem(who: str, needed: str | None, target: Target) -> str | None:
    too_old = needed and target.cpu and not runs_on(needed, target.cpu)
    return f"{who} is built for {needed}, which {target.cpu} cannot run." if too_old else None


def _glibc_of(package: Package) -> str | None:
    """What a wheel's name asks for. Without a name, only PyTorch's is known."""
    if package.origin == PIP and package.name == "torch" and not package.file:
        return "2.28" if version_key(package.version) >= (2, 7) else None
    tags = [f"2.{minor}" for minor in re.findall(r"manylinux_2_(\d+)", package.file)]
    tags += [_OLD_MANYLINUX[old] for old in re.findall(r"manylinux(1|2010|2014)_", package.file)]
    return min(tags, key=version_key, default=None)


def _glibc_needs(contents: EnvContents) -> Iterator[tuple[str, str | None]]:
    yield from ((name, inspection.glibc) for name, inspection in contents.inspected.items())
    for name, package in contents.packages.items():
        if name not in contents.inspected and not contents.linkage:
            yield f"{name} {package.version}", _glibc_of(package)


def _cpu_needs(contents: EnvContents) -> Iterator[tuple[str, str | None]]:
    yield from ((name, inspection.cpu) for name, inspection in contents.inspected.items())
    for name, package in contents.packages.items():
        if name.lstrip("_") == "x86_64-microarch-level" and package.version in ("2", "3", "4"):
            yield f"The env, through {name},", f"x86_64_v{package.version}"


def _mkl_results(contents: EnvContents) -> Iterator[Result]:
    mkl = contents.packages.get("mkl")
    for build in contents.builds.values():
        if build.origin == "pytorch" and mkl and mkl.version and not older(mkl.version, "2024.1"):
            reason = f"{build} cannot be imported beside MKL {mkl.version} (iJIT_NotifyEvent)."
            result = Result("fails", reason, edit="Add mkl<2024.1 to the env file.")
            yield result.blaming(Hold("mkl", "<2024.1"))
