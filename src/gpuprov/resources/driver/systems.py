"""The Linux distributions that drivers are installed on, and the vendors' repositories for each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from gpuprov.errors import GpuprovError
from gpuprov.hardware.tables import table
from gpuprov.site.install import Repository

_FAMILIES = {
    **{name: name for name in ("debian", "ubuntu")},
    **dict.fromkeys(("rhel", "rocky", "almalinux", "centos", "ol"), "rhel"),
}


@dataclass(frozen=True)
class System:
    family: str
    """debian, ubuntu or rhel."""
    version: str
    codename: str
    machine: str

    @classmethod
    def of(cls, os_release: Mapping[str, str], machine: str) -> Self:
        name, version = os_release.get("ID", ""), os_release.get("VERSION_ID", "")
        if name not in _FAMILIES or not version or (_FAMILIES[name], version[0]) == ("rhel", "7"):
            called = os_release.get("PRETTY_NAME") or name or "a system with no os-release"
            raise GpuprovError(
                f"gpuprov cannot install drivers on {called}. It can on Debian, Ubuntu, and the "
                'RHEL family from 8 on. Remove "install" from the class.'
            )
        return cls(_FAMILIES[name], version, os_release.get("VERSION_CODENAME", ""), machine)

    @property
    def uses_apt(self) -> bool:
        return self.family != "rhel"

    @property
    def major(self) -> str:
        return self.version.partition(".")[0]


@dataclass(frozen=True)
class Source:
    """A vendor's packages for one system."""

    repositories: Mapping[str, str]
    """By name: a URL and, for apt, what follows it in a sources list."""
    key_url: str
    fingerprints: tuple[str, ...]


def nvidia_source(system: System, mirror: Repository) -> Source:
    known = table("installs")["nvidia"]
    number = system.version.replace(".", "") if system.family == "ubuntu" else system.major
    name, machine = system.family + number, system.machine.replace("aarch64", "sbsa")
    url = f"{(mirror.url or known['url']).rstrip('/')}/{name}/{machine}/"
    key = known["keys"].get(name) or known["keys"][system.family]
    repositories = {"nvidia": f"{url} /" if system.uses_apt else url}
    return Source(repositories, url + key, tuple(mirror.fingerprints or known["fingerprints"]))


def amd_source(system: System, mirror: Repository, release: str, rocm: str | None) -> Source:
    known = table("installs")["amd"]
    url = (mirror.url or known["url"]).rstrip("/")
    if system.uses_apt:
        suite = known["suites"].get(system.codename, system.codename)
        for_driver = f"{url}/amdgpu/{release}/ubuntu {suite} main"
        for_rocm = f"{url}/rocm/apt/{_folder(rocm)} {suite} main"
    else:
        version = system.major if system.major == "10" else system.version
        for_driver = f"{url}/amdgpu/{release}/el/{version}/main/x86_64"
        for_rocm = f"{url}/rocm/el{system.major}/{_folder(rocm)}/main"
    repositories = {"amdgpu": for_driver} | ({"rocm": for_rocm} if rocm else {})
    fingerprints = tuple(mirror.fingerprints or known["fingerprints"])
    return Source(repositories, f"{url}/rocm/rocm.gpg.key", fingerprints)


def _folder(rocm: str | None) -> str:
    """AMD serves ROCm 6.4.0 as 6.4."""
    return (rocm or "").removesuffix(".0")
