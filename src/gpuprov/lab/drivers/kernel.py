"""What a node's kernel makes of the modules on its disk."""

import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from gpuprov.hardware.drivers import branch_of
from gpuprov.hardware.toolkits import capability
from gpuprov.lab.devices import Faults
from gpuprov.lab.drivers.nvidia import LICENCES
from gpuprov.lab.drivers.systems import KERNEL, NEWER_KERNEL
from gpuprov.lab.folder import write
from gpuprov.lab.plan import Node

_RECORD = ".boot/kernel.json"
_TURING, _BLACKWELL, _LAST_BEFORE_TURING = 75, 100, 580
_FIRST_BRANCHES = {80: 450, 89: 520, 100: 570}
"""By compute capability, which a later one inherits."""


class Module(BaseModel):
    version: str
    is_open: bool

    def drives(self, arch: str) -> bool:
        if not arch.startswith("sm_"):
            return True
        level, branch = capability(arch), branch_of(self.version)
        if level < _TURING:
            return not self.is_open and branch <= _LAST_BEFORE_TURING
        is_new_enough = all(branch >= b for first, b in _FIRST_BRANCHES.items() if level >= first)
        return is_new_enough and (self.is_open or level < _BLACKWELL)


class Kernel(BaseModel):
    """As it has been since the node booted."""

    schema_version: Literal[1] = 1
    release: str = KERNEL
    started: int = 0
    """This machine's uptime then."""
    nouveau: bool = False
    module: Module | None = None

    def save(self, disk: Path) -> None:
        write(disk / _RECORD, self.model_dump_json())


def running_kernel(disk: Path) -> Kernel:
    path = disk / _RECORD
    return Kernel.model_validate_json(path.read_text()) if path.exists() else Kernel()


def newest_release(disk: Path) -> str:
    return NEWER_KERNEL if (disk / f"boot/vmlinuz-{NEWER_KERNEL}").exists() else KERNEL


def loads_nouveau(disk: Path, node: Node) -> bool:
    if not (node.bare and node.gpu) or node.gpu.vendor == "amd":
        return False
    files = [path for path in disk.glob("etc/modprobe.d/*.conf") if path.is_file()]
    texts = (path.read_text(errors="replace") for path in files)
    return not any(re.search(r"^\s*blacklist\s+nouveau\s*$", text, re.M) for text in texts)


def loadable_module(disk: Path, node: Node, kernel: Kernel, faults: Faults) -> Module | None:
    if not node.gpu or kernel.nouveau or faults.get("secure-boot", "enrolled") != "enrolled":
        return None
    name = "amdgpu" if node.gpu.vendor == "amd" else "nvidia"
    for path in sorted(disk.glob(f"usr/lib/modules/{kernel.release}/updates/dkms/{name}*.ko")):
        fields = dict(re.findall(r"^(\w+): +(.*)", path.read_text(errors="replace"), re.M))
        if "version" in fields:
            is_open = fields.get("license") == LICENCES["open"]
            return Module(version=fields["version"], is_open=is_open)
    return None
