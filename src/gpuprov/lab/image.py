"""Writing each node's disk: its /etc, its stand-ins, and the mounts that it boots with."""

import json
import os
import shlex
from dataclasses import dataclass
from pathlib import Path

from gpuprov.lab import host
from gpuprov.lab.cpuinfo import cpuinfo
from gpuprov.lab.devices import device_files
from gpuprov.lab.disks import Disks
from gpuprov.lab.drivers.disk import write_system
from gpuprov.lab.drivers.systems import SYSTEMS
from gpuprov.lab.drivers.usr import OWN_FOLDERS
from gpuprov.lab.folder import COMMON, link, remove, write
from gpuprov.lab.gpus import install_gpus
from gpuprov.lab.kernel import install_kernel
from gpuprov.lab.modules import TCL_MODULES
from gpuprov.lab.plan import CONTROLLER, MODULES, Node
from gpuprov.lab.settings import Settings
from gpuprov.lab.templates import render
from gpuprov.node import script, source

_FOLDERS = (
    *(".boot/driver", ".boot/old", "proc", "root", "opt", "run/sshd", "usr/local/bin"),
    *("var/log", "var/spool/slurmd", "sys/bus/pci/devices", "sys/class", "sys/module"),
)
_OPEN_FOLDERS = ("tmp", "var/tmp", "dev/shm", "scratch")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_LINKS = {
    **{name: f"usr/{name}" for name in ("bin", "sbin", "lib", "lib64")},
    **{f"dev/std{name}": f"fd/{fd}" for fd, name in enumerate(("in", "out", "err"))},
    "dev/fd": "/proc/self/fd",
    "dev/ptmx": "pts/ptmx",
    "var/run": "../run",
    "etc/mtab": "/proc/mounts",
    "etc/ssh/ssh_config": f"{COMMON}/ssh/config",
}
# Read only by an sshd that refuses users without a job.
_PAM = f"""\
auth required pam_permit.so
account required pam_exec.so quiet stdout {COMMON}/bin/pam {{node}}
session required pam_permit.so
"""


@dataclass(frozen=True)
class Image:
    """What all nodes have in common."""

    disks: Disks
    settings: Settings
    copied_etc: list[str]
    variables: dict[str, str]

    def write_node(self, node: Node) -> None:
        """Files that the lab did not write are left as they are."""
        disk = self.disks.folder.disk(node.name)
        for name in (*_FOLDERS, *_OPEN_FOLDERS):
            (disk / name).mkdir(parents=True, exist_ok=True)
        for name in _OPEN_FOLDERS:
            (disk / name).chmod(0o1777)
        for name, target in _LINKS.items():
            link(disk / name, target)
        link(disk / "etc/slurm", f"..{COMMON}/{self._slurm_folder(node)}")
        for name in self.copied_etc:
            link(disk / "etc" / name, f"{COMMON}/etc/{name}")
        for name, text in self._etc_files(node).items():
            write(disk / "etc" / name, text, 0o440 if name in ("shadow", "sudoers") else 0o644)
        host.write_name_service(disk, self.disks.plan, online=True)
        write(disk / ".boot/cpuinfo", cpuinfo(node.cpu))
        write(disk / ".boot/settings", self._boot_settings(node))
        write(disk / ".boot/fstab", self._fstab(disk, node))
        _install_glibc(disk, node)
        _install_toolkit(disk, node)
        remove(disk / ".boot/started")
        if node.os:
            write_system(disk, node.os)
        install_gpus(disk, node, {})
        install_kernel(self.disks.folder, node.name, (), {})

    def _slurm_folder(self, node: Node) -> str:
        is_member = node.partition or node.name == CONTROLLER
        return (
            "slurm-default" if self.disks.plan.slurm.require.cluster and not is_member else "slurm"
        )

    def _etc_files(self, node: Node) -> dict[str, str]:
        slurm_variables = {} if node.name == CONTROLLER else self.disks.plan.slurm.variables
        variables = (self.variables | slurm_variables).items()
        tcl = self.settings.module_system == "tcl"
        return self.disks.accounts.etc_files() | {
            "hostname": f"{node.name}\n",
            "os-release": host.read_etc("os-release"),
            "profile": source("lab/profile.sh"),
            "zsh/zprofile": "emulate sh -c '. /etc/profile'\n",
            "profile.d/network.sh": _exports(self.variables),
            "profile.d/slurm.sh": _exports(slurm_variables),
            "pam.d/sshd": _PAM.format(node=node.name),
            "profile.d/modules.sh": script(
                "lab/modules.sh",
                module_tree=f"{MODULES}/{node.arch}/modules",
                MODULESHOME=TCL_MODULES if tcl else "/usr/share/lmod/lmod",
            ),
            "ssh/sshd_config": render(
                "sshd_config",
                node=node,
                plan=self.disks.plan,
                variables=[
                    json.dumps(f"{key}={value}", ensure_ascii=False) for key, value in variables
                ],
            ),
        }

    def _boot_settings(self, node: Node) -> str:
        admin, slurm = self.disks.accounts.admins[0], self.disks.plan.slurm
        return script(
            daemon="slurmctld" if node.name == CONTROLLER else "slurmd" if node.partition else "",
            uid="" if self.disks.plan.as_root else admin.uid,
            gid=admin.gid,
            system=node.os or "",
            devices=" ".join(device_files(node.gpu)) if node.os and node.gpu else "",
            accounting="yes" if slurm.accounting else "",
            default_cluster="yes" if slurm.require.cluster else "",
        )

    def _fstab(self, disk: Path, node: Node) -> str:
        """Paths are relative to the node's disk."""
        plan, top = self.disks.plan, "../.."
        tty_group = ",gid=5" if plan.as_root else ""
        # Read-only, so that a node's root cannot change the mode of this machine's devices.
        device_options = "bind,ro" if plan.as_root else "bind"
        usr = f"usr-{SYSTEMS[node.os].packaging}" if node.os else "usr"
        own = ("local", *(OWN_FOLDERS if node.os else ()))
        mounts = [
            *((f"usr/{name}", f".boot/usr/{name}", "none", "bind") for name in own),
            (f"{top}/{usr}", "usr", "none", "bind"),
            *((f".boot/usr/{name}", f"usr/{name}", "none", "bind") for name in own),
            (f"{top}/common", COMMON[1:], "none", "bind"),
            *((f"{top}/shared{path}", path[1:], "none", "bind") for path in plan.shared),
            ("devpts", "dev/pts", "devpts", f"newinstance,ptmxmode=666,mode=620{tty_group}"),
            ("sys", "sys", "none", "bind,ro,nosuid,nodev,noexec"),
            (f"{top}/cpu", "sys/devices/system/cpu", "none", "bind"),
        ]
        if (toolkit := host.cuda_toolkit()) and not (node.cuda or node.os):
            mounts.append((f"{top}/cuda", f"usr/local/{toolkit.name}", "none", "bind"))
        for _, target, _, _ in mounts:
            (disk / target).mkdir(parents=True, exist_ok=True)
        for name in _DEVICES:
            (disk / "dev" / name).touch()
            mounts.append((f"/dev/{name}", f"dev/{name}", "none", device_options))
        mounts.append(("proc", "proc", "proc", "nosuid,nodev,noexec"))
        mounts.append((".boot/cpuinfo", "proc/cpuinfo", "none", "bind"))
        if node.os:
            mounts.append((".boot/boot_id", "proc/sys/kernel/random/boot_id", "none", "bind"))
        if os.path.isdir("/proc/driver"):
            mounts.append((".boot/driver", "proc/driver", "none", "bind"))
        return "".join(" ".join(mount) + "\n" for mount in mounts)


def _exports(variables: dict[str, str]) -> str:
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())


def _install_glibc(disk: Path, node: Node) -> None:
    getconf = disk / "usr/local/bin/getconf"
    getconf.unlink(missing_ok=True)
    if node.glibc:
        write(getconf, "#!/bin/sh\n" + script("lab/getconf.sh", glibc=node.glibc))


def _install_toolkit(disk: Path, node: Node) -> None:
    """This machine's CUDA toolkit, unless lab.yaml asks for the stand-in of another version."""
    local, toolkit = disk / "usr/local", host.cuda_toolkit()
    if node.cuda:
        write(local / f"cuda-{node.cuda}/version.txt", f"CUDA Version {node.cuda}\n")
        link(local / "cuda", f"cuda-{node.cuda}")
    elif toolkit and toolkit.name != "cuda" and not node.os:
        link(local / "cuda", toolkit.name)
