"""Proposing a driver for a new class of bare nodes."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from gpuprov.compatibility import check_site
from gpuprov.envs.locking import staleness
from gpuprov.errors import GpuprovError
from gpuprov.hardware.tables import table
from gpuprov.hardware.versions import version_key
from gpuprov.site import Site
from gpuprov.site.drivers import declared_cards, install_problems
from gpuprov.site.install import Install
from gpuprov.site.nodes import NodeClass

_FROM_VENDOR = Install(driver="vendor")


@dataclass(frozen=True)
class _Candidate:
    driver: str
    why: str
    install: Install = _FROM_VENDOR

    def on(self, spec: NodeClass) -> NodeClass:
        return spec.model_copy(update={"driver": self.driver, "install": self.install})


def propose(
    site: Site,
    name: str,
    spec: NodeClass,
    in_use: Mapping[str, str],
    site_with: Callable[[NodeClass], Site],
) -> tuple[NodeClass, list[str]]:
    """The class with a driver, and the reasons for it. `in_use` has the other classes' drivers.

    `site_with` gives the site as it would be with that class in it.
    """
    passed_over: dict[str, str] = {}
    tried: list[tuple[tuple[int, int], _Candidate]] = []
    for candidate in _candidates(site, spec, in_use):
        if candidate.driver in passed_over:
            continue
        if problem := next(_problems(site, candidate.on(spec)), None):
            passed_over[candidate.driver] = problem
            continue
        declared = spec.model_copy(update={"driver": candidate.driver})
        failing, stale = _harm(site_with(declared), name)
        tried.append(((len(failing), len(stale)), candidate))
        if not (failing or stale):
            break
        passed_over[candidate.driver] = [*failing, *stale][0]
    if not tried:
        said = next(reversed(passed_over.values()), "the tables list none.")
        if spec.driver:
            return spec, [f"The driver of the class's other nodes cannot be installed: {said}"]
        return spec, [f"No driver could be proposed: {said} Declare the class's `driver`."]
    best = min(tried, key=lambda pair: pair[0])[1]
    reasons = [f"Proposed driver {best.driver}, {best.why}."]
    for driver, why in passed_over.items():
        if driver == best.driver:
            reasons.append(f"No other driver suits the envs better, though {why}")
            break
        reasons.append(f"Not {driver}: {why}")
    install = best.install if can_install(site) else None
    return spec.model_copy(update={"driver": best.driver, "install": install}), reasons


def can_install(site: Site) -> bool:
    return "compute" in site.system.sudo and site.connection.via != "slurm"


def what_install_needs(site: Site, name: str) -> str | None:
    """What a site file lacks for gpuprov to install a class's driver."""
    spec = site.compute[name]
    if spec.install:
        return None
    needs = ["`install: {driver: vendor}` in the class"]
    if "." not in (spec.driver or ""):
        needs.append("the whole version of its `driver`")
    if "compute" not in site.system.sudo:
        needs.append("`system: {sudo: true}`")
    if site.connection.via == "slurm":
        needs.append("a `connection` by ssh")
    return f"For gpuprov to install the driver, the site file needs {' and '.join(needs)}."


def _candidates(site: Site, spec: NodeClass, in_use: Mapping[str, str]) -> Iterator[_Candidate]:
    """In order of preference."""
    assert spec.gpu
    card = spec.gpu.model
    if spec.driver:
        yield _Candidate(spec.driver, "which the class's other nodes run")
        return

    def preference(name: str) -> tuple[bool, tuple[int, ...]]:
        return site.arch_of(name) == spec.arch, version_key(in_use[name])

    for name in sorted(in_use, key=preference, reverse=True):
        other = site.compute[name]
        if "." in in_use[name] and (not other.gpu or other.gpu.vendor in (None, spec.gpu.vendor)):
            # A distribution's version may be missing from the vendor's repository.
            install = Install(driver=other.install.driver) if other.install else _FROM_VENDOR
            why = f"which class {name} has and which suits the {card}"
            yield _Candidate(in_use[name], why, install)
    if spec.gpu.vendor == "amd":
        for driver in sorted(site.hardware.amdgpu_releases, key=version_key, reverse=True):
            yield _Candidate(driver, f"a release of AMD's that suits the {card}")
    else:
        for driver in table("installs")["proposed_nvidia"]:
            yield _Candidate(driver, f"a production release that suits the {card}")


def _problems(site: Site, spec: NodeClass) -> Iterator[str]:
    return install_problems(spec, declared_cards(spec.using(site.hardware)), site.hardware)


def _harm(site: Site, name: str) -> tuple[list[str], list[str]]:
    """The envs that would fail on the class, and those whose lock would have to be made again."""
    arch, failing, stale = site.arch_of(name), [], []
    for env, variant in site.envs_on(arch).items():
        is_waived = "compatibility" in {*site.waive, *variant.waive}
        alone = site.model_copy(update={"envs": {env: site.envs[env]}})
        try:
            result = check_site(alone, {})[env, name]
            if result.verdict == "fails" and not is_waived:
                failing.append(f"env {env} would fail. {result.reason}")
            elif staleness(site, env, arch):
                stale.append(f"env {env} would have to be locked again.")
        except GpuprovError:
            continue  # It says nothing of the driver, and the report on the envs names it.
    return failing, stale
