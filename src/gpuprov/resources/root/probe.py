"""What gpuprov has installed under a root."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from gpuprov import node
from gpuprov.probe.frame import Reading, Section


@dataclass(frozen=True)
class PublishedEnv:
    generation: int
    spec: str
    module_stamp: str | None
    modules: tuple[str, ...]
    held_at: str | None = None
    """After a rollback, the spec that is not to be deployed again."""


@dataclass
class Installed:
    problem: str | None = None
    """Why the root could not be read."""
    foreign: bool = False
    """The root holds files, but is not gpuprov's."""
    format: str | None = None
    folders: tuple[str, str] | None = None
    """The group and mode of the root's folders, once they are all there."""
    conda: str | None = None
    """The recipe of the base installation, or `unfinished`."""
    sha256: dict[str, str] = field(default_factory=dict)
    modes: dict[str, str] = field(default_factory=dict)
    envs: dict[str, PublishedEnv] = field(default_factory=dict)


def installed_section(root: str) -> Section:
    return Section("installed", node.script(Path(__file__).with_name("probe.sh"), root=root))


@lru_cache(maxsize=8)  # Every resource under a root reads it.
def parse_installed(reading: Reading) -> Installed:
    if reading.status == "timeout":
        return Installed(problem="it did not answer in time. Is the mount stale?")
    if reading.status == "error":
        return Installed(problem=reading.text.strip() or "it could not be read")
    return _parse(reading.text)


def _parse(text: str) -> Installed:
    state = Installed()
    records: dict[tuple[str, str], Any] = {}
    for line in text.splitlines():
        match line.split(maxsplit=2):
            case ["foreign"]:
                state.foreign = True
            case ["format", *version]:
                state.format = " ".join(version)
            case ["folders", group, mode]:
                state.folders = group, mode
            case ["conda", *recipe]:
                state.conda = " ".join(recipe)
            case ["sha256", digest, path]:
                state.sha256[path] = digest
            case ["mode", mode, path]:
                state.modes[path] = mode
            case [("env" | "hold") as kind, label, record]:
                with suppress(ValueError):
                    records[kind, label] = json.loads(record)
    state.envs = _published(records)
    return state


def _published(records: dict[tuple[str, str], Any]) -> dict[str, PublishedEnv]:
    envs = {}
    for (kind, label), record in records.items():
        with suppress(KeyError, TypeError, AttributeError):
            if kind == "env":
                envs[label] = PublishedEnv(
                    generation=record["number"],
                    spec=record["spec"],
                    module_stamp=record["module_stamp"],
                    modules=tuple(record["modules"]),
                    held_at=records.get(("hold", label), {}).get("spec"),
                )
    return envs
