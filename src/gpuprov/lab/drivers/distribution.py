"""Stand-ins for the packages of a node's distribution, other than NVIDIA's driver."""

from collections.abc import Iterator

from gpuprov.lab.drivers.package import TOOLS, Package
from gpuprov.lab.drivers.systems import KERNEL, NEWER_KERNEL, System

_EMPTY = {
    "deb": ("ca-certificates", "curl", "gpg", "gnupg2", "infiniband-diags", "mokutil"),
    "rpm": (
        *("ca-certificates", "curl", "gnupg2", "infiniband-diags", "mokutil"),
        *("python3-dnf-plugin-versionlock", "dnf-plugins-core"),
    ),
}


def base(system: System) -> Package:
    """What every node has."""
    if system.packaging == "deb":
        return Package("base-files", f"{system.version}-1")
    release = f"system-release(releasever) = {system.version.partition('.')[0]}"
    provides = ("/bin/sh", "system-release", release)
    return Package(f"{system.id}-release", f"{system.version}-1", provides=provides)


def packages(system: System) -> Iterator[Package]:
    yield base(system)
    yield Package("dkms", "3.0.10-8", links={"usr/local/bin/dkms": f"{TOOLS}/dkms"})
    yield from map(Package, _EMPTY[system.packaging])
    if system.id == "ubuntu":
        yield from (Package(f"linux-modules-extra-{kernel}") for kernel in (KERNEL, NEWER_KERNEL))


def headers(system: System) -> Iterator[Package]:
    for kernel in (KERNEL, NEWER_KERNEL):
        # Only Debian's and Ubuntu's headers have a hook that runs DKMS.
        hook = f"! command -v dkms >/dev/null || dkms autoinstall -k {kernel}"
        yield Package(
            system.headers(kernel),
            files={f"usr/lib/modules/{kernel}/build/Makefile": "# A stand-in.\n"},
            after_install=hook if system.packaging == "deb" else "",
        )
