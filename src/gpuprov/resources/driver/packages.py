"""Which packages make up a driver, and which version of it they belong to."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from gpuprov.hardware.gpu import Vendor
from gpuprov.hardware.versions import version_key

NVIDIA_NAMES = (
    *("nvidia-*", "libnvidia-*", "libnv*", "libcuda*", "cuda-drivers*", "kmod-nvidia-*"),
    *("firmware-nvidia-*", "xserver-xorg-video-nvidia*", "libxnvctrl*", "libglx-nvidia*"),
    *("libegl-nvidia*", "libgles-nvidia*", "libgl1-nvidia*"),
)
AMD_NAMES = ("amdgpu-dkms*",)
HELD = (*NVIDIA_NAMES, *AMD_NAMES)

# Distributions number these by themselves. They work with any driver.
_OWN_VERSION = re.compile(
    r"nvidia-(modprobe|persistenced|settings|xconfig|prime).*|libxnvctrl.*|amdgpu-dkms-firmware"
)
_NVIDIA_VERSION = re.compile(r"[3-9]\d\d\.\d+")


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    """As the package manager has it: `3:580.95.05-1.el9`."""
    is_held: bool = False
    is_whole: bool = True
    """False if its installation failed, or was cut short."""

    @property
    def upstream(self) -> str:
        return self.version.rpartition(":")[2].partition("-")[0]

    def is_part_of(self, vendor: Vendor) -> bool:
        """Names alone would also take in CUDA's libraries and the container toolkit."""
        names = NVIDIA_NAMES if vendor == "nvidia" else AMD_NAMES
        is_named = any(fnmatchcase(self.name, pattern) for pattern in names)
        return is_named and (vendor == "amd" or bool(_NVIDIA_VERSION.match(self.upstream)))

    def is_at(self, driver: str) -> bool:
        """AMD appends its release's number to the module's version."""
        return f"{self.upstream}.".startswith(f"{driver}.")

    def suits(self, vendor: Vendor, driver: str) -> bool:
        is_free = not self.is_part_of(vendor) or bool(_OWN_VERSION.fullmatch(self.name))
        return is_free or self.is_at(driver)


def not_offered(name: str, driver: str, offers: Iterable[Package]) -> str:
    versions = sorted({each.upstream for each in offers}, key=version_key, reverse=True)
    has = f"There is {', '.join(versions[:8])}." if versions else "Can the node reach them?"
    return f"no repository has {name} for driver {driver}. {has}"
