"""The locks of what a root holds beside its envs: the base conda, and the build tools."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from gpuprov.envs.channels import Channels
from gpuprov.envs.digest import digest
from gpuprov.envs.downloads import Downloads
from gpuprov.envs.lock import Lock, read_lock
from gpuprov.envs.solve_conda import CondaSolver
from gpuprov.envs.targets import lowest, still_suits
from gpuprov.hardware.cpu import family
from gpuprov.hardware.target import Target
from gpuprov.site import RootSettings, Site

TOOLS = ("python 3.12.*", "uv >=0.12", "micromamba >=2.9,<3")

_OLDEST_GLIBC = "2.17"


def conda_forge(site: RootSettings) -> Channels:
    return Channels(("conda-forge",), site.network.conda_mirror)


@dataclass(frozen=True)
class RootRequest:
    """Packages from conda-forge, fit for every node of one CPU family."""

    site: RootSettings
    name: str
    specs: tuple[str, ...]
    target: Target

    @classmethod
    def tools(cls, site: RootSettings, cpu: str) -> Self:
        return cls(site, "tools", TOOLS, Target(cpu=family(cpu), glibc=_OLDEST_GLIBC))

    @classmethod
    def base(cls, site: RootSettings, cpu: str, glibc: str | None) -> Self:
        version = site.conda.version
        specs = (f"conda={version}",) if version else ("conda", TOOLS[0])
        return cls(site, "conda", specs, Target(cpu=family(cpu), glibc=glibc or _OLDEST_GLIBC))

    @property
    def label(self) -> str:
        return f"root/{self.name}-{self.target.platform}"

    @property
    def lock_path(self) -> Path:
        return self.site.locks / f"{self.label}.lock"

    def is_for(self, lock: Lock) -> bool:
        """Whether the lock was solved from these specs."""
        return lock.inputs == digest(self.specs)

    def valid_lock(self) -> Lock | None:
        lock = read_lock(self.lock_path)
        is_valid = lock and self.is_for(lock) and still_suits(lock.target, self.target)
        return lock if is_valid else None

    def solve(self, earlier: Lock | None, update: Collection[str] = ()) -> Lock:
        """What `earlier` pins stays as it is where it can, unless it is to be updated."""
        downloads = Downloads(self.site.cache, self.site.network)
        solver = CondaSolver(downloads, conda_forge(self.site), self.target)
        keep = [each for each in (earlier.conda if earlier else ()) if each.name not in update]
        packages = solver.solve(self.specs, keep=keep)
        return Lock(inputs=digest(self.specs), target=self.target, conda=packages)


def root_requests(site: Site, observed: Iterable[Target]) -> Iterator[RootRequest]:
    """For the hardware that is declared, or was `observed`. A deploy locks them for any other."""
    login = [Target(cpu=site.login.cpu, glibc=site.login.glibc)] if site.login else []
    known = [*login, *(spec.declared for spec in site.compute.values()), *observed]
    cpus = list(dict.fromkeys(family(target.cpu) for target in known if target.cpu))
    if site.conda.distribution == "conda-forge":
        for cpu in cpus[:1] if site.is_shared else cpus:
            alike = (each for each in known if not each.cpu or family(each.cpu) == cpu)
            yield RootRequest.base(site, cpu, lowest(alike).glibc)
    yield from (RootRequest.tools(site, cpu) for cpu in cpus)
