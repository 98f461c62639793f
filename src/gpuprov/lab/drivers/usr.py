"""The /usr of nodes with driver packages: a layer over that of the other nodes."""

import os
import shutil
import stat
from collections.abc import Callable
from pathlib import Path

from gpuprov.lab import libcuda, programs
from gpuprov.lab.drivers.package import TOOLS
from gpuprov.lab.drivers.systems import MACHINE, SYSTEMS
from gpuprov.lab.folder import Folder, link, remove, write
from gpuprov.lab.plan import Plan
from gpuprov.node import FOLDER, source

OWN_FOLDERS = ("lib/modules", "lib/systemd/system", "src")
"""With /usr/local, the parts of /usr that are each node's own."""

_COMMANDS = ("systemctl", "reboot", "modinfo", "modprobe", "mokutil", "udevadm")
_INITRAMFS = {"deb": "update-initramfs", "rpm": "dracut"}
# Packages can write only to /usr/local, so their programs' real paths lead there.
_PACKAGED = ("nvidia-smi", "nvidia-persistenced", "nv-fabricmanager", "nvidia-imex", "nvlsm")
_HIDDEN = {
    "deb": ("dnf", "rpm"),
    "rpm": ("apt", "apt-get", "apt-cache", "apt-mark", "dpkg", "dpkg-query"),
}


def lay_out(folder: Folder, plan: Plan, say: Callable[[str], None]) -> None:
    if not plan.systems:
        return
    tools = folder.common / Path(TOOLS).name
    remove(tools)
    for path in FOLDER.glob("lab/drivers/*.sh"):
        write(tools / path.stem, source(path))
    write(tools / "rocm", source("lab/rocm.sh"))
    write(tools / "nvidia-smi-query", source("lab/nvidia-smi.sh"))
    if library := libcuda.compile_stand_in(folder.tools):
        shutil.copy(library, tools / "libcuda.so")
    for packaging in {SYSTEMS[name].packaging for name in plan.systems}:
        _write_layer(folder.path / "layers" / packaging, packaging)
        (folder.path / f"usr-{packaging}").mkdir(exist_ok=True)
        if packaging == "rpm" and (
            fetched := programs.provide(programs.RPM, folder.tools, say, programs.RPM)
        ):
            link(folder.path / "layers/rpm-fetched", fetched)


def _write_layer(layer: Path, packaging: str) -> None:
    for name in OWN_FOLDERS:
        (layer / name).mkdir(parents=True)
    for programs_folder in (layer / "bin", layer / "sbin"):
        for name in _COMMANDS:
            link(programs_folder / name, f"{TOOLS}/{name}")
        link(programs_folder / _INITRAMFS[packaging], f"{TOOLS}/initramfs")
        for name in (*_PACKAGED, "dkms"):
            link(programs_folder / name, f"../local/bin/{name}")
    libraries = f"lib/{MACHINE}-linux-gnu"
    link(layer / libraries / "libcuda.so.1", "../../local/lib/libcuda.so.1")
    for name in (f"{libraries}/libamdhip64.so", *(f"bin/{name}" for name in _HIDDEN[packaging])):
        os.mknod(layer / name, stat.S_IFCHR, 0)  # A whiteout, which hides the layers below.
