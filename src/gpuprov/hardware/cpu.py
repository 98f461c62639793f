"""CPU microarchitectures, by archspec's names."""

from collections.abc import Iterable

from archspec.cpu import TARGETS

CONDA_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64", "ppc64le": "linux-ppc64le"}


def known_cpus() -> list[str]:
    return list(TARGETS)


def family(cpu: str) -> str:
    return str(TARGETS[cpu].family.name)


def runs_on(built_for: str, cpu: str) -> bool:
    return bool(TARGETS[built_for] <= TARGETS[cpu])


def lowest_cpu(cpus: Iterable[str]) -> str | None:
    """The oldest CPU, if its binaries run on all the others."""
    names = set(cpus)
    return next((name for name in names if all(runs_on(name, other) for other in names)), None)


def vendor_and_features(cpu: str) -> tuple[str, frozenset[str]]:
    """What /proc/cpuinfo must show for this CPU's code to run. The vendor may be `generic`."""
    return TARGETS[cpu].vendor, frozenset(TARGETS[cpu].features)


def compiler_flags(cpu: str) -> list[str]:
    """GCC flags for this CPU, best first, then for its ancestors, for older compilers."""
    lineage = sorted([TARGETS[cpu], *TARGETS[cpu].ancestors], key=lambda t: -len(t.ancestors))
    flags = (
        entry["flags"].format(name=entry.get("name", target.name))
        for target in lineage
        for entry in target.compilers.get("gcc", [])
    )
    return list(dict.fromkeys(flags))
