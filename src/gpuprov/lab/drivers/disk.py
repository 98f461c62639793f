"""The package manager's and the kernel's files on the disk of a node with driver packages."""

from pathlib import Path

from gpuprov.lab.devices import Faults
from gpuprov.lab.drivers.kernel import running_kernel
from gpuprov.lab.drivers.package import SYSTEM_FOLDERS
from gpuprov.lab.drivers.repositories import REPOSITORIES
from gpuprov.lab.drivers.systems import KERNEL, NEWER_KERNEL, SYSTEMS, System, SystemName
from gpuprov.lab.folder import link, remove, write
from gpuprov.lab.packages import APT_FOLDERS

_MIRROR = ".boot/mirror"
_KEY = f"{REPOSITORIES}/distribution/key.asc"
_STATE = ".boot/faults"
_EFI = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
_FOLDERS = {
    "deb": (*APT_FOLDERS, "etc/apt/sources.list.d", "etc/apt/keyrings"),
    "rpm": ("var/lib/rpm", "var/cache"),
}


def write_system(disk: Path, name: SystemName) -> None:
    system = SYSTEMS[name]
    folders = (*SYSTEM_FOLDERS, *_FOLDERS[system.packaging], "usr/local/sbin")
    for folder in (*folders, "etc/modprobe.d", "etc/systemd/system", "etc/udev/rules.d"):
        (disk / folder).mkdir(parents=True, exist_ok=True)
    files = _apt_files(system) if system.packaging == "deb" else _dnf_files()
    for path, text in (files | {"etc/os-release": system.os_release()}).items():
        write(disk / path, text)
    kept = (
        "var/lib/dpkg/status" if system.packaging == "deb" else "etc/dnf/plugins/versionlock.list"
    )
    (disk / kept).touch()
    if system.packaging == "rpm":
        remove(disk / "etc/debian_version")
    for mark in ("rebooting", "again"):
        remove(disk / ".boot" / mark)
    _install_kernel(disk, KERNEL)
    plant(disk, name, {})


def plant(disk: Path, name: SystemName, faults: Faults) -> None:
    """The faults that are not the GPUs'."""
    offered = "no-headers" if "no-headers" in faults else "whole"
    link(disk / _MIRROR, f"{REPOSITORIES}/distribution/{name}/{offered}")
    for kind in ("package-fails", "secure-boot"):
        remove(disk / _STATE / kind)
        if kind in faults:
            write(disk / _STATE / kind, f"{faults[kind]}\n")
    write(disk / _EFI, "\x06\0\0\0" + chr("secure-boot" in faults))
    if faults.get("secure-boot") == "enrolled":
        key = "shim-signed/mok/MOK.der" if name == "ubuntu2404" else "dkms/mok.pub"
        write(disk / "var/lib" / key, "A stand-in for the key that signs modules.\n")
    modules = disk / "usr/lib/modules" / NEWER_KERNEL
    if "new-kernel" in faults:
        _install_kernel(disk, NEWER_KERNEL)
    elif running_kernel(disk).release != NEWER_KERNEL:
        remove(disk / f"boot/vmlinuz-{NEWER_KERNEL}")
        remove(modules / "kernel" if (modules / "build").exists() else modules)


def _install_kernel(disk: Path, release: str) -> None:
    write(disk / f"boot/vmlinuz-{release}", "A stand-in for a kernel.\n")
    (disk / f"usr/lib/modules/{release}/kernel").mkdir(parents=True, exist_ok=True)


def _apt_files(system: System) -> dict[str, str]:
    return {
        "etc/apt/sources.list": f"deb [signed-by={_KEY}] file:/{_MIRROR} {system.codename} main\n",
        "etc/apt/apt.conf": 'APT::Sandbox::User "root";\nAcquire::Languages "none";\n',
        "etc/dpkg/dpkg.cfg": "force-unsafe-io\n",
    }


def _dnf_files() -> dict[str, str]:
    plugins = ("dbus_announce", "systemd_inhibit", "selinux", "syslog", "audit", "prioreset")
    return {
        # Debian's rpm keeps its database in each user's home.
        "etc/rpm/macros": "%_dbpath /var/lib/rpm\n"
        + "".join(f"%__transaction_{plugin} %{{nil}}\n" for plugin in plugins),
        "etc/dnf/dnf.conf": "[main]\ngpgcheck=1\nbest=True\nskip_if_unavailable=False\n",
        "etc/dnf/plugins/versionlock.conf": (
            "[main]\nenabled=1\nlocklist=/etc/dnf/plugins/versionlock.list\n"
        ),
        "etc/yum.repos.d/baseos.repo": (
            f"[baseos]\nname=BaseOS\nbaseurl=file:///{_MIRROR}\ngpgkey=file://{_KEY}\n"
        ),
    }
