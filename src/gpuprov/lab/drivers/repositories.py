"""The lab's package repositories, laid out as the vendors' servers are."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuprov.hardware.gpu import Vendor
from gpuprov.lab import programs
from gpuprov.lab.drivers import amd, debs, distribution, nvidia, rpms
from gpuprov.lab.drivers.keys import Key, signing_key
from gpuprov.lab.drivers.offer import Offer, extended
from gpuprov.lab.drivers.package import Package
from gpuprov.lab.drivers.systems import MACHINE, SYSTEMS, System, SystemName
from gpuprov.lab.folder import COMMON, Folder, locked, write
from gpuprov.lab.plan import Plan
from gpuprov.lab.settings import Settings
from gpuprov.lab.software import digest
from gpuprov.site import Site
from gpuprov.site.install import Source

REPOSITORIES = f"{COMMON}/repositories"
AMD_KEY = "amd/rocm/rocm.gpg.key"
_ORIGINS = {"nvidia": "NVIDIA", "amd": "repo.radeon.com"}


@dataclass(frozen=True)
class Repository:
    path: str
    """Under REPOSITORIES. The first folder is the owner of its key."""
    packages: list[Package]
    suite: str = ""

    @property
    def owner(self) -> str:
        return self.path.partition("/")[0]


def nvidia_path(system: System) -> str:
    return f"nvidia/{system.nvidia_folder}/{'sbsa' if MACHINE == 'aarch64' else MACHINE}"


def amdgpu_path(system: System, release: str) -> str:
    rest = f"el/{system.version}/main/{MACHINE}" if system.packaging == "rpm" else "ubuntu"
    return f"amd/amdgpu/{release}/{rest}"


def rocm_path(system: System, rocm: str) -> str:
    return f"amd/rocm/el9/{rocm}/main" if system.packaging == "rpm" else f"amd/rocm/apt/{rocm}"


def mirror_settings(folder: Folder) -> dict[str, Any]:
    """The site's `system.repositories`, in the lab."""
    return {
        vendor: {
            "url": f"file://{REPOSITORIES}/{vendor}",
            "fingerprints": [signing_key(folder.tools, vendor).fingerprint],
        }
        for vendor in _ORIGINS
    }


def serve(
    folder: Folder, plan: Plan, site: Site, settings: Settings, say: Callable[[str], None]
) -> None:
    """Bring the repositories up to date with the site. Those that already are stay untouched."""
    if not plan.systems:
        return
    top, record = folder.repositories, folder.repositories / "offer.json"
    before = Offer.model_validate_json(record.read_text()) if record.exists() else Offer()
    offer = extended(before, site, settings)
    for name in plan.systems:
        system = SYSTEMS[name]
        vendors = {n.gpu.vendor or "nvidia" for n in plan.nodes.values() if n.os == name and n.gpu}
        for repository in _repositories(name, vendors, offer):
            key = signing_key(folder.tools, repository.owner)
            version = digest(repr(repository), key.fingerprint, MACHINE)
            # Two systems can share a repository's folder, each with a suite of its own.
            stamp = top / repository.path / f".{name}"
            if not (stamp.exists() and stamp.read_text() == version):
                built = folder.tools / "repositories" / f"{system.packaging}-1-{version}"
                _build(built, system, repository, key, folder.tools, say)
                shutil.copytree(built, stamp.parent, copy_function=shutil.copy, dirs_exist_ok=True)
                write(stamp, version)
        write(top / nvidia_path(system) / system.nvidia_key, _public(folder, "nvidia"))
    write(top / AMD_KEY, _public(folder, "amd"))
    write(top / "distribution/key.asc", _public(folder, "distribution"))
    write(record, offer.model_dump_json())


def _public(folder: Folder, owner: str) -> str:
    return signing_key(folder.tools, owner).public


def _repositories(name: SystemName, vendors: set[Vendor], offer: Offer) -> Iterator[Repository]:
    def drivers(source: Source, versions: set[str]) -> list[Package]:
        found = (p for v in sorted(versions) for p, _ in nvidia.driver_packages(name, source, v))
        return list({(package.name, package.version): package for package in found}.values())

    system = SYSTEMS[name]
    own = [*distribution.packages(system), *drivers("distribution", offer.distribution)]
    headers = list(distribution.headers(system))
    own += map(Package, sorted(offer.empty - {package.name for package in own + headers}))
    yield Repository(f"distribution/{name}/whole", own + headers, system.codename)
    yield Repository(f"distribution/{name}/no-headers", own, system.codename)
    if "nvidia" in vendors:
        others = nvidia.other_packages(sorted(offer.toolkits))
        yield Repository(nvidia_path(system), [*drivers("vendor", offer.vendor), *others])
    if "amd" in vendors:
        for driver, release in sorted(offer.amdgpu):
            packages = amd.driver_packages(system, driver, release)
            yield Repository(amdgpu_path(system, release), packages, system.amd_suite)
        for rocm in sorted(offer.rocm):
            packages = amd.rocm_packages(system, rocm)
            yield Repository(rocm_path(system, rocm), packages, system.amd_suite)


def _build(
    built: Path,
    system: System,
    repository: Repository,
    key: Key,
    cache: Path,
    say: Callable[[str], None],
) -> None:
    with locked(built.with_suffix(".lock")):
        if built.exists():
            return
        with tempfile.TemporaryDirectory(dir=built.parent) as work:
            draft = Path(work, "repository")
            if system.packaging == "rpm":
                tools = programs.provide(programs.RPM, cache, say, programs.RPM)
                rpms.write_repository(draft, repository.packages, key, tools)
            else:
                origin = _ORIGINS.get(repository.owner, system.id.title())
                debs.write_repository(draft, repository.packages, key, origin, repository.suite)
            draft.rename(built)
