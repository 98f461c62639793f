"""How a node differs from the driver that its class declares."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gpuprov.findings import RUN_ROLLOUT, Finding, Outcome, Passed, Severity
from gpuprov.resources.driver import files
from gpuprov.resources.driver.packages import Package
from gpuprov.resources.driver.wanted import Setup

REBOOT = "reboot"


@dataclass(frozen=True, kw_only=True)
class Gap(Finding):
    """Closed by a rollout or by gpu_node.py, and never by the ordinary deploy."""

    action: str = field(compare=False)
    """To follow "would"."""
    needs_reboot: bool = field(compare=False)


@dataclass(frozen=True)
class _Difference:
    expected: str
    actual: str
    action: str
    needs_reboot: bool = False
    severity: Severity = "warning"


_Differences = Iterator[_Difference]


def compare_driver(node: str, setup: Setup) -> Iterator[Outcome]:
    """An error is what kills jobs, now or after the next boot."""
    checks: dict[str, Callable[[Setup], _Differences] | None] = {
        "source": _source,
        "packages": _packages,
        "fabric": _fabric if setup.fabric != "none" else None,
        "hold": _hold,
        "module": _module,
        "toolkit": _toolkit if setup.toolkit_packages else None,
        "files": _boot_files,
        "services": _services if setup.services else None,
        "mig": _mig if setup.install.mig is not None else None,
        "reboot": _reboot,
    }
    for name, differences in checks.items():
        where = (node,), f"install.{name}"
        gaps = [
            Gap(
                *(*where, each.severity, each.expected, each.actual, RUN_ROLLOUT),
                action=each.action,
                needs_reboot=each.needs_reboot,
            )
            for each in (differences(setup) if differences else ())
        ]
        yield from gaps
        if differences and not gaps:
            yield Passed(*where)


def gaps_in(node: str, setup: Setup) -> list[Gap]:
    return [each for each in compare_driver(node, setup) if isinstance(each, Gap)]


def actions_for(gaps: Sequence[Gap]) -> list[str]:
    changes = dict.fromkeys(gap.action for gap in gaps if gap.action != REBOOT)
    return [*changes, *([REBOOT] if any(gap.needs_reboot for gap in gaps) else [])]


def outdated(setup: Setup, wanted: Mapping[str, str | None]) -> list[str]:
    def sha256(text: str | None) -> str | None:
        return text and hashlib.sha256(text.encode()).hexdigest()

    return [path for path, text in wanted.items() if setup.found.sha256.get(path) != sha256(text)]


def missing(setup: Setup, names: Iterable[str]) -> list[str]:
    whole = {each.name for each in setup.found.packages.values() if each.is_whole}
    return [name for name in names if name not in whole]


def unsuitable(setup: Setup) -> list[Package]:
    """The driver's packages that are broken, or of another version or flavour."""
    return [
        each
        for each in setup.installed_set
        if not (each.is_whole and each.suits(setup.vendor, setup.driver))
        or each.name in setup.other_flavour
    ]


def _files(setup: Setup, wanted: Mapping[str, str | None], needs_reboot: bool) -> _Differences:
    for path in outdated(setup, wanted):
        state = "different" if path in setup.found.sha256 else "missing"
        action = f"write {path}" if wanted[path] else f"remove {path}"
        yield _Difference("as the site file has it", f"{path} is {state}", action, needs_reboot)


def _source(setup: Setup) -> _Differences:
    if setup.source and setup.needs_key and files.KEY not in setup.found.sha256:
        action = f"fetch and check the key {setup.source.key_url}"
        yield _Difference("the vendor's key", f"{files.KEY} is missing", action)
    yield from _files(setup, setup.source_files, needs_reboot=False)


def _packages(setup: Setup) -> _Differences:
    wanted = f"{setup.module} {setup.driver}"
    action = f"install {', '.join(setup.driver_packages)} for driver {setup.driver}"
    if names := missing(setup, setup.prerequisites):
        listed = ", ".join(names)
        yield _Difference("installed", f"missing packages: {listed}", f"install {listed}")
    if names := missing(setup, setup.driver_packages):
        yield _Difference(wanted, f"missing packages: {', '.join(names)}", action, True)
    if wrong := [each for each in unsuitable(setup) if not _is_fabric(setup, each)]:
        yield _Difference(wanted, f"installed: {_describe(wrong)}", action, True)


def _fabric(setup: Setup) -> _Differences:
    """It starts only beside the very version that it was built for."""
    module = setup.found.modules.get((setup.found.kernel, setup.module))
    for each in (each for each in unsuitable(setup) if _is_fabric(setup, each)):
        severity: Severity = "warning" if module and each.is_at(module.version) else "error"
        action = f"install the {setup.driver} release of {each.name}"
        yield _Difference(setup.driver, f"installed: {_describe([each])}", action, True, severity)


def _hold(setup: Setup) -> _Differences:
    if loose := [each.name for each in setup.installed_set if not each.is_held]:
        actual = f"an upgrade of the system could move {', '.join(loose)}"
        yield _Difference("held", actual, "hold the driver's packages")


def _module(setup: Setup) -> _Differences:
    found = setup.found
    if missing(setup, setup.driver_packages) or unsuitable(setup):
        return  # Installing them builds it.
    for kernel in found.kernels:
        module, is_running = found.modules.get((kernel, setup.module)), kernel == found.kernel
        if not module or (module.version, module.flavour) != (setup.driver, setup.flavour):
            has = f"the {module.flavour} {setup.module} {module.version}" if module else "no module"
            which = "the running kernel" if is_running else "the next boot's kernel"
            actual, action = f"{which}, {kernel}, has {has}", f"build the module for {kernel}"
            yield _Difference(f"{setup.module} {setup.driver}", actual, action, is_running, "error")


def _toolkit(setup: Setup) -> _Differences:
    if names := ", ".join(missing(setup, setup.toolkit_packages)):
        yield _Difference("installed", f"missing packages: {names}", f"install {names}")
    yield from _files(setup, setup.modulefiles, needs_reboot=False)


def _boot_files(setup: Setup) -> _Differences:
    return _files(setup, setup.boot_files, needs_reboot=True)


def _services(setup: Setup) -> _Differences:
    for name in setup.services:
        if name not in setup.found.enabled:
            yield _Difference("enabled", f"{name} does not start at boot", f"enable {name}", True)
        elif name not in setup.found.active:
            actual = f"{name} has not started: see `journalctl -u {name}`"
            severity: Severity = "warning" if name == files.OWN_SERVICE else "error"
            yield _Difference("active", actual, REBOOT, True, severity)


def _mig(setup: Setup) -> _Differences:
    """nvidia-smi's XML gives the instances' memory, which is a little less than their names say."""
    profiles, gpus = setup.install.mig or (), setup.hardware.nvidia.gpus
    sizes = sorted(int(re.findall(r"(\d+)gb", profile)[0]) * 1024 for profile in profiles)

    def fits(instances: tuple[int, ...] | None) -> bool:
        if instances is None or not sizes:
            return instances is None and not sizes
        pairs = zip(sorted(instances), sizes, strict=False)
        return len(instances) == len(sizes) and all(0.8 < has / named < 1.1 for has, named in pairs)

    if wrong := [str(i) for i, gpu in enumerate(gpus) if not (gpu.hidden or fits(gpu.mig))]:
        actual = f"GPU {', '.join(wrong)}: another MIG layout"
        yield _Difference(", ".join(profiles) or "MIG off", actual, REBOOT, True)


def _reboot(setup: Setup) -> _Differences:
    found = setup.found
    built, loaded = found.modules.get((found.kernel, setup.module)), found.loaded.get(setup.module)
    if not found.awaits_reboot(setup.module):
        return
    if built and loaded != built.version:
        instead = "nouveau" if "nouveau" in found.loaded else loaded or "no such module"
        actual = f"{setup.module} {built.version} is installed, but {instead} is loaded"
        yield _Difference("a reboot", actual, REBOOT, True, "error")
    else:
        yield _Difference("a reboot", "the driver has been changed since the boot", REBOOT, True)


def _is_fabric(setup: Setup, package: Package) -> bool:
    return setup.fabric != "none" and package.name.startswith(("nvidia-fabric", "nvidia-imex"))


def _describe(packages: Iterable[Package]) -> str:
    return ", ".join(
        f"{each.name} {each.upstream}{'' if each.is_whole else ' (broken)'}" for each in packages
    )
