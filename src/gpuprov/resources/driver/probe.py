"""What a node has of a GPU driver: packages, kernel modules, files and services."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gpuprov import node
from gpuprov.hardware.drivers import Flavour
from gpuprov.hardware.lookup import SHIPPED, HardwareTables
from gpuprov.node.maintenance import RECORD
from gpuprov.probe.frame import Reading, Section
from gpuprov.probe.parts import Parts, fields
from gpuprov.resources.driver import files
from gpuprov.resources.driver.packages import HELD, Package


@dataclass(frozen=True)
class Module:
    version: str
    flavour: Flavour


@dataclass(frozen=True)
class DriverState:
    os_release: Mapping[str, str]
    machine: str
    kernel: str
    next_kernel: str
    """The newest in /boot."""
    with_headers: frozenset[str]
    modules: Mapping[tuple[str, str], Module]
    """By kernel and name. Linux's own amdgpu has no version, and is left out."""
    loaded: Mapping[str, str]
    """The versions, by name."""
    packages: Mapping[str, Package]
    sha256: Mapping[str, str]
    own_sources: str
    """apt's sources, apart from gpuprov's."""
    enabled: frozenset[str]
    active: frozenset[str]
    flags: frozenset[str]
    maintenance: str
    """The record of a change that is under way."""

    @property
    def kernels(self) -> list[str]:
        return list(dict.fromkeys([self.kernel, self.next_kernel]))

    def awaits_reboot(self, module: str) -> bool:
        built = self.modules.get((self.kernel, module))
        is_stale = built is not None and self.loaded.get(module) != built.version
        return is_stale or "reboot-required" in self.flags


def driver_section(tables: HardwareTables = SHIPPED, modulefile: str = "") -> Section:
    prefixes = sorted({re.split("[{*]", name)[0] for name in (*HELD, *tables.all_package_names())})
    script = node.script(
        "sections/parts.sh",
        Path(__file__).with_name("probe.sh"),
        names=f"^({'|'.join(prefixes).replace('+', '[+]')})",
        files=" ".join(files.PATHS),
        modulefile=modulefile,
        services=" ".join(files.SERVICES),
        record=RECORD,
    )
    return Section("driver", script, is_local=True)


def parse_driver(reading: Reading) -> DriverState:
    parts = Parts(reading)
    release = fields(parts.file("/etc/os-release") or parts.file("/os-release"), "=")
    kernel, _, machine = parts["running"].partition(" ")
    built = re.findall(r"(?m)^(\S+) (\w+) (\d\S*) ?(.*)$", parts["modules"])
    services = fields(parts["services"], " ")
    return DriverState(
        os_release={key: value.strip("\"'") for key, value in release.items()},
        machine=machine,
        kernel=kernel,
        next_kernel=parts["next"],
        with_headers=frozenset(re.findall(r"(?m)^(\S+) headers$", parts["modules"])),
        modules={
            (for_kernel, name): Module(version, "open" if "GPL" in licence else "proprietary")
            for for_kernel, name, version, licence in built
        },
        loaded=dict(re.findall(r"(?m)^(\w+) ?(\S*)$", parts["loaded"])),
        packages=_rpms(parts) | _debs(parts),
        sha256={path: sha for sha, path in re.findall(r"(?m)^(\w{64})  (.+)$", parts["files"])},
        own_sources=parts["sources"],
        enabled=frozenset(name for name, said in services.items() if said.startswith("enabled,")),
        active=frozenset(name for name, said in services.items() if said.endswith(",active")),
        flags=frozenset(parts["flags"].split()),
        maintenance=parts.file(RECORD),
    )


def _debs(parts: Parts) -> dict[str, Package]:
    """The status's first letter is what is wanted of a package, and the second what it is."""
    rows = re.findall(r"(?m)^(\S+) (\S+) (\w)([^nc\s])", parts["deb"])
    return {
        name: Package(name, version, is_held=wanted == "h", is_whole=status == "i")
        for name, version, wanted, status in rows
    }


def _rpms(parts: Parts) -> dict[str, Package]:
    locks = parts["versionlock"].split()
    return {
        name: Package(name, version, is_held=f"{name}-{version}.*" in locks)
        for name, version in fields(parts["rpm"], " ").items()
    }
