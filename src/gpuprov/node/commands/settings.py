"""What the commands know of the site, from ROOT/libexec/site.json."""

import grp
import json
import os
import pwd
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from gpuprov.node.commands import CommandError
from gpuprov.node.layout import FORMAT
from gpuprov.slurm.client import Slurm


@dataclass(frozen=True)
class Settings:
    root: str
    login: str | None
    scheduler: Slurm | None
    archs: dict[str, list[str]]
    """The nodes of each."""
    default_env: str
    personal_envs: str
    tool: bool
    network: dict[str, str]
    """Variables for pip: the index, proxy and CA."""
    jobs: dict[str, Any]
    sshd: dict[str, Any]
    gpus: dict[str, dict[str, str | None]] = field(default_factory=dict)
    """By architecture: the name of each GPU that the site declares, and its kind, such as sm_80."""

    @classmethod
    def read(cls, path: Path) -> Self:
        with suppress(ValueError, KeyError, TypeError):
            data = json.loads(path.read_bytes())
            if data.pop("format") == FORMAT:
                scheduler = data["scheduler"] and Slurm(**data["scheduler"])
                return cls(**data | {"scheduler": scheduler})
        raise CommandError(f"{path} does not suit this command. Ask the admin to deploy again.")

    @cached_property
    def arch_of(self) -> dict[str, str]:
        return {node: arch for arch, nodes in self.archs.items() for node in nodes}

    @property
    def personal(self) -> Path:
        return user_folder(self.personal_envs)


def user_name() -> str:
    return pwd.getpwuid(os.getuid()).pw_name


def user_folder(pattern: str) -> Path:
    if "{group}" in pattern:
        pattern = pattern.replace("{group}", grp.getgrgid(os.getgid()).gr_name)
    return Path(pattern.replace("{user}", user_name())).expanduser().absolute()


def submissions() -> Path:
    folder = Path.home() / ".gpu_submissions"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder
