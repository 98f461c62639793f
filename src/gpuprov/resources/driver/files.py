"""The files and services that come with a driver."""

from collections.abc import Sequence
from pathlib import Path

from gpuprov.hardware.gpu import Vendor
from gpuprov.node import script
from gpuprov.resources.driver.packages import NVIDIA_NAMES
from gpuprov.resources.driver.systems import Source

KEY = "/etc/gpuprov/gpu-vendor.asc"
APT_SOURCE = "/etc/apt/sources.list.d/gpuprov-gpus.list"
APT_PIN = "/etc/apt/preferences.d/gpuprov-gpus.pref"
DNF_SOURCE = "/etc/yum.repos.d/gpuprov-gpus.repo"
MODPROBE = "/etc/modprobe.d/gpuprov-gpus.conf"
MODULES = "/etc/modules-load.d/gpuprov-gpus.conf"
UDEV = "/etc/udev/rules.d/70-gpuprov-gpus.rules"
UNIT = "/etc/systemd/system/gpuprov-gpus.service"
AT_BOOT = "/usr/local/sbin/gpuprov-gpus"
PATHS = (KEY, APT_SOURCE, APT_PIN, DNF_SOURCE, MODPROBE, MODULES, UDEV, UNIT, AT_BOOT)

OWN_SERVICE, FABRIC_MANAGER, IMEX = SERVICES = "gpuprov-gpus", "nvidia-fabricmanager", "nvidia-imex"

_HEAD = "# Written by gpuprov, from the site file.\n"
_UNIT = f"""\
[Unit]
Description=Persistence mode and MIG instances of the GPUs
Wants=nvidia-persistenced.service
After=systemd-modules-load.service nvidia-persistenced.service {FABRIC_MANAGER}.service
Before=slurmd.service

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart={AT_BOOT}

[Install]
WantedBy=multi-user.target
"""
_UDEV = 'KERNEL=="kfd", MODE="0666"\nSUBSYSTEM=="drm", KERNEL=="renderD*", MODE="0666"\n'


def apt_source(source: Source, own_sources: str) -> str | None:
    """apt refuses a repository that is listed twice with different keys."""
    listed = {word.rstrip("/") for word in own_sources.split()}
    new = [r for r in source.repositories.values() if r.split()[0].rstrip("/") not in listed]
    lines = "".join(f"deb [signed-by={KEY}] {each}\n" for each in new)
    return _trusting(source) + lines if new else None


def dnf_source(source: Source) -> str:
    """With module_hotfixes, no module stream hides the packages of another branch."""
    settings = f"gpgcheck=1\ngpgkey=file://{KEY}\nmodule_hotfixes=1\n"
    return _trusting(source) + "\n".join(
        f"[gpuprov-{name}]\nname={name}\nbaseurl={url}\n{settings}"
        for name, url in source.repositories.items()
    )


def apt_pin(vendor: Vendor, driver: str) -> str:
    """A priority above 1000 also lets apt go back to an older version."""
    if vendor == "nvidia":
        pins = [(" ".join(NVIDIA_NAMES), f"version {driver}-*", 1001)]
    else:  # The distribution has older packages under ROCm's names.
        pins = [("*", "release o=repo.radeon.com", 600)]
    return _HEAD + "\n".join(
        f"Package: {names}\nPin: {pin}\nPin-Priority: {priority}\n" for names, pin, priority in pins
    )


def nvidia_boot_files(fabric: str, mig: Sequence[str] | None) -> dict[str, str]:
    modprobe = "blacklist nouveau\noptions nouveau modeset=0\n"
    modprobe += "options nvidia NVreg_CreateImexChannel0=1\n" if fabric == "imex" else ""
    modules = ["nvidia", "nvidia-uvm", *(["mlx5_core", "ib_umad"] if fabric == "nvlsm" else [])]
    # The largest first, or a small one may take the only place where a large one fits.
    layout = "" if mig is None else ",".join(sorted(mig, reverse=True)) or "off"
    return {
        MODPROBE: _HEAD + modprobe,
        MODULES: _HEAD + "".join(f"{module}\n" for module in modules),
        UNIT: _HEAD + _UNIT,
        AT_BOOT: f"#!/bin/sh\n{_HEAD}{script(Path(__file__).with_name('at_boot.sh'), mig=layout)}",
    }


def amd_boot_files() -> dict[str, str]:
    return {MODULES: f"{_HEAD}amdgpu\n", UDEV: _HEAD + _UDEV}


def cuda_modulefile(cuda: str) -> str:
    """In Tcl, which Lmod reads too."""
    home = f"/usr/local/cuda-{cuda}"
    return (
        f'#%Module1.0\n{_HEAD}module-whatis "CUDA toolkit {cuda}"\nconflict cuda\n'
        f"setenv CUDA_HOME {home}\nprepend-path PATH {home}/bin\n"
        f"prepend-path LD_LIBRARY_PATH {home}/lib64\n"
    )


def _trusting(source: Source) -> str:
    """A change of keys thus shows as a change of the file."""
    return f"{_HEAD}# Trusted keys: {' '.join(source.fingerprints)}\n"
