"""The operating systems that a node can pose as, and their kernels."""

import os
from dataclasses import dataclass
from typing import Literal

from gpuprov.hardware.versions import version_key

SystemName = Literal["debian12", "ubuntu2404", "rocky9"]

KERNEL = os.uname().release
NEWER_KERNEL = f"{version_key(KERNEL.partition('.')[0])[0] + 1}.0.0-1-generic"
MACHINE = os.uname().machine


@dataclass(frozen=True)
class System:
    title: str
    id: str
    like: str
    version: str
    codename: str
    packaging: Literal["deb", "rpm"]
    nvidia_folder: str
    nvidia_key: str
    amd_suite: str
    amd_tag: str
    """What the versions of AMD's packages end in."""

    def os_release(self) -> str:
        fields = {
            "PRETTY_NAME": f'"{self.title} {self.version}"',
            "NAME": f'"{self.title}"',
            "ID": self.id,
            "ID_LIKE": self.like and f'"{self.like}"',
            "VERSION_ID": f'"{self.version}"',
            "VERSION_CODENAME": self.codename,
            "PLATFORM_ID": f'"platform:{self.amd_tag}"' if self.packaging == "rpm" else "",
        }
        return "".join(f"{key}={value}\n" for key, value in fields.items() if value)

    def headers(self, kernel: str) -> str:
        return f"{'kernel-devel' if self.packaging == 'rpm' else 'linux-headers'}-{kernel}"


SYSTEMS: dict[SystemName, System] = {
    "debian12": System(
        "Debian GNU/Linux", "debian", "", "12", "bookworm", "deb",
        "debian12", "3bf863cc.pub", "jammy", "22.04",
    ),
    "ubuntu2404": System(
        "Ubuntu", "ubuntu", "debian", "24.04", "noble", "deb",
        "ubuntu2404", "3bf863cc.pub", "noble", "24.04",
    ),
    "rocky9": System(
        "Rocky Linux", "rocky", "rhel centos fedora", "9.6", "", "rpm",
        "rhel9", "D42D0685.pub", "", "el9",
    ),
}  # fmt: skip
