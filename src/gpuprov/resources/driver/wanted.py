"""From what a class declares to the packages, files and services of one of its nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from gpuprov.errors import GpuprovError
from gpuprov.hardware.drivers import Flavour, branch_of, flavour_for
from gpuprov.hardware.gpu import Card, Vendor
from gpuprov.hardware.lookup import HardwareTables
from gpuprov.hardware.tables import table
from gpuprov.probe.state import NodeState
from gpuprov.resources.driver import files
from gpuprov.resources.driver.packages import Package
from gpuprov.resources.driver.probe import DriverState
from gpuprov.resources.driver.systems import Source, System, amd_source, nvidia_source
from gpuprov.site.drivers import declared_cards, rocm_of
from gpuprov.site.install import Install, Repositories
from gpuprov.site.nodes import NodeClass

_FABRIC_PARTS = {
    "none": (),
    "nvswitch": ("fabric-manager",),
    "nvlsm": ("fabric-manager", "nvlsm"),
    "imex": ("imex",),
}


def modulefile_of(install: Install) -> str:
    return f"{install.modulefiles}/cuda/{install.cuda}" if install.cuda else ""


@dataclass(frozen=True)
class Setup:
    """Its members raise GpuprovError where the node's system has no such packages."""

    spec: NodeClass
    repositories: Repositories
    tables: HardwareTables
    with_toolkit: bool
    hardware: NodeState
    found: DriverState

    @property
    def install(self) -> Install:
        assert self.spec.install
        return self.spec.install

    @property
    def driver(self) -> str:
        assert self.spec.driver
        return self.spec.driver

    @cached_property
    def cards(self) -> Sequence[Card]:
        return declared_cards(self.spec)

    @property
    def vendor(self) -> Vendor:
        return self.cards[0].vendor

    @property
    def module(self) -> str:
        return "nvidia" if self.vendor == "nvidia" else "amdgpu"

    @property
    def flavour(self) -> Flavour:
        if self.vendor == "amd":
            return "open"
        return self.install.kernel_modules or flavour_for(self.cards, self.driver)

    @cached_property
    def system(self) -> System:
        return System.of(self.found.os_release, self.found.machine)

    @cached_property
    def fabric(self) -> str:
        """From NVLink 5 on, the switches are not on the PCI bus."""
        if self.install.fabric or self.vendor == "amd":
            return self.install.fabric or "none"
        by_model: str | None = table("installs")["fabrics"].get(self.cards[0].model)
        return by_model or ("nvswitch" if self.hardware.has_nvswitch else "none")

    @cached_property
    def source(self) -> Source | None:
        if self.install.driver != "vendor":
            return None
        if self.vendor == "nvidia":
            return nvidia_source(self.system, self.repositories.nvidia)
        release = self.tables.amdgpu_releases[self.driver]["release"]
        return amd_source(self.system, self.repositories.amd, release, self._rocm)

    @cached_property
    def prerequisites(self) -> list[str]:
        """From the distribution. Headers that are there under any name will do."""
        found = self.found
        parts = ["dkms", "holds", *(["key-tools"] if self.source else [])]
        names = [name for part in parts for name in self._optional(part)]
        for kernel in found.kernels:
            names += [] if kernel in found.with_headers else self.headers(kernel)
            names += self._optional("amdgpu-needs", kernel) if self.vendor == "amd" else []
        return names

    def headers(self, kernel: str) -> list[str]:
        return self._optional("headers", kernel)

    @cached_property
    def driver_packages(self) -> list[str]:
        if self.vendor == "amd":
            return self._required("amdgpu")
        parts = self.flavour, "libraries", *_FABRIC_PARTS[self.fabric]
        return [name for part in parts for name in self._required(part)]

    @cached_property
    def toolkit_packages(self) -> list[str]:
        if not self.with_toolkit:
            return []
        parts = ["rocm"] if self.vendor == "amd" else ["cuda"] if self.install.cuda else []
        return [name for part in parts for name in self._required(part)] + self._optional("extra")

    @cached_property
    def other_flavour(self) -> list[str]:
        other = "open" if self.flavour == "proprietary" else "proprietary"
        return self._optional(other) if self.vendor == "nvidia" else []

    @property
    def installed_set(self) -> list[Package]:
        return [each for each in self.found.packages.values() if each.is_part_of(self.vendor)]

    @cached_property
    def source_files(self) -> dict[str, str | None]:
        """None stands for a file that must not be there."""
        source = self.source
        if not self.system.uses_apt:
            return {files.DNF_SOURCE: files.dnf_source(source) if source else None}
        return {
            files.APT_SOURCE: files.apt_source(source, self.found.own_sources) if source else None,
            files.APT_PIN: files.apt_pin(self.vendor, self.driver),
        }

    @property
    def needs_key(self) -> bool:
        return any(self.source_files.get(path) for path in (files.APT_SOURCE, files.DNF_SOURCE))

    @cached_property
    def boot_files(self) -> dict[str, str]:
        if self.vendor == "amd":
            return files.amd_boot_files()
        return files.nvidia_boot_files(self.fabric, self.install.mig)

    @property
    def modulefiles(self) -> dict[str, str]:
        cuda = self.install.cuda if self.with_toolkit else None
        return {modulefile_of(self.install): files.cuda_modulefile(cuda)} if cuda else {}

    @property
    def services(self) -> list[str]:
        if self.vendor == "amd":
            return []
        fabric = {"none": [], "imex": [files.IMEX]}.get(self.fabric, [files.FABRIC_MANAGER])
        return [*fabric, files.OWN_SERVICE]

    @property
    def _rocm(self) -> str | None:
        is_wanted = self.vendor == "amd" and self.with_toolkit
        return rocm_of(self.spec, self.tables) if is_wanted else None

    def _required(self, part: str) -> list[str]:
        if (names := self._names(part, self.found.kernel)) is None:
            raise GpuprovError(
                f'no "{part}" package of the {self.install.driver}\'s is known for '
                f'{self.system.family}. Choose the other source, or name one in "tables.packages".'
            )
        return names

    def _optional(self, part: str, kernel: str = "") -> list[str]:
        return self._names(part, kernel or self.found.kernel) or []

    def _names(self, part: str, kernel: str) -> list[str] | None:
        branch, cuda = branch_of(self.driver), (self.install.cuda or "").replace(".", "-")
        names = self.tables.package_names(part, self.system.family, self.install.driver, branch)
        values = {"branch": branch, "kernel": kernel, "cuda": cuda, "rocm": self._rocm or ""}
        return names and [name.format(**values) for name in names]
