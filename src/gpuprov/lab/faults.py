"""The faults that can be planted in a node, and the record of those that are."""

import json
import re
from dataclasses import dataclass

from gpuprov.errors import InputError, did_you_mean
from gpuprov.lab.folder import Folder, write
from gpuprov.lab.plan import Node


@dataclass(frozen=True)
class Kind:
    needs: str = ""
    """gpu, nvidia, amd, slurm or packages."""
    pattern: str = ""
    example: str = ""
    default: str = ""


KINDS = {
    "hang": Kind("gpu"),
    "driver-not-loaded": Kind("gpu"),
    "mismatch": Kind("nvidia"),
    "lost-gpu": Kind("gpu"),
    "driver": Kind("gpu", r"\d+(\.\d+)*", "550.54.15"),
    "gpu-count": Kind("gpu", r"\d\d?", "7"),
    "gpu-model": Kind("gpu", r"\w[\w ./()+-]*", "A40"),
    "vbios": Kind("gpu", r"\w[\w.-]*", "90.02.30.00.01"),
    "xid": Kind("nvidia", r"\d{1,3}", "79"),
    "ecc": Kind("gpu", r"\d{1,9}", "3", default="1"),
    "busy": Kind("gpu", r"\d+(,\d+)*", "0,1", default="0"),
    "slow": Kind("gpu", r"[1-9]\d?", "10"),
    "corrupt": Kind("gpu"),
    "seed": Kind("gpu", r"\d{1,9}", "7"),
    "constrain-devices": Kind("amd"),
    "no-flock": Kind("", "ENOSYS|ENOLCK|524", "ENOLCK", default="ENOSYS"),
    "no-hard-links": Kind("", "EXDEV|EPERM", "EPERM", default="EXDEV"),
    "no-inode-count": Kind("", "-1|0", "0", default="-1"),
    "no-network": Kind(),
    "sshd-stopped": Kind(),
    "dead": Kind(),
    "reboot": Kind(),
    "down": Kind("slurm"),
    "powered-off": Kind("slurm"),
    "package-fails": Kind("packages", r"\d+(\.\d+)+", "580.95.05"),
    "bad-driver": Kind("packages", r"\d+(\.\d+)+", "580.95.05"),
    "no-boot": Kind("packages"),
    "secure-boot": Kind("packages", r"(enrolled)?", "enrolled"),
    "no-headers": Kind("packages"),
    "new-kernel": Kind("packages"),
}


def checked_value(node: Node, name: str, value: object) -> str:
    """The fault's value as text, or an error where it does not suit the kind or the node."""
    if not (kind := KINDS.get(name)):
        cure = did_you_mean(name, KINDS) or f" The kinds are {', '.join(KINDS)}."
        raise InputError(f'there is no fault "{name}".{cure}')
    lacks = {
        "gpu": not node.gpu and "has no GPU",
        "nvidia": (not node.gpu or node.gpu.vendor == "amd") and "has no NVIDIA GPU",
        "amd": not (node.gpu and node.gpu.vendor == "amd") and "has no AMD GPU",
        "slurm": not node.partition and "is no node of Slurm's",
        "packages": not node.os and 'is neither "bare" nor of a class with "install"',
    }
    if reason := lacks.get(kind.needs):
        raise InputError(f"{node.name} {reason}, so it cannot have the fault {name}")
    text = kind.default if value is None else str(value)
    if not re.fullmatch(kind.pattern, text, re.ASCII):
        wanted = f"a value, as in {name}={kind.example}" if kind.pattern else "no value"
        raise InputError(f"the fault {name} takes {wanted}")
    return text


def planted(folder: Folder, node: str) -> dict[str, str]:
    path = folder.faults / f"{node}.json"
    return dict(json.loads(path.read_text())["faults"]) if path.exists() else {}


def record(folder: Folder, node: str, faults: dict[str, str]) -> None:
    write(folder.faults / f"{node}.json", json.dumps({"schema": 1, "faults": faults}))
