"""The generations of one env: which there are, which is published, and which may go."""

import getpass
import json
import os
import shutil
import time
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

from gpuprov.node.agent import AgentError, records
from gpuprov.node.agent.records import Record
from gpuprov.node.atomic import replacing
from gpuprov.node.layout import EnvPaths


@dataclass(frozen=True)
class Generation:
    number: int
    modules: list[str]
    inspected: Record
    unchecked: dict[str, str]
    built: float
    by: str
    node: str
    job: str | None
    current: bool = False
    previous: bool = False
    held: bool = False
    retired: float | None = None

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(**{f.name: record[f.name] for f in fields(cls) if f.name in record})


@dataclass(frozen=True)
class Generations:
    paths: EnvPaths

    @property
    def current(self) -> int | None:
        return int(self.paths.link.readlink().name) if self.paths.link.is_symlink() else None

    def record(self, number: int | None) -> Record:
        return records.read(self.paths.record(number)) if number else {}

    def read_lock(self, number: int) -> Record:
        if number not in self.finished():
            raise AgentError(f"{self.paths.label} has no generation {number}")
        return Record(json.loads((self.paths.own(number) / "lock.json").read_bytes()))

    def finished(self) -> list[int]:
        return [n for n in numbered(self.paths.folder) if self.paths.record(n).exists()]

    def unfinished(self) -> set[int]:
        return {n for n in numbered(self.paths.folder) if n != self.current} - {*self.finished()}

    def publish(self, number: int) -> None:
        """The history comes first, so that no generation is ever retired without a date."""
        change = {"from": self.current, "to": number, "at": time.time(), "by": getpass.getuser()}
        records.write(self.paths.history, {"changes": [*self._changes(), change]})
        with replacing(self.paths.link) as draft:
            draft.symlink_to(os.path.relpath(self.paths.prefix(number), self.paths.link.parent))

    def roll_back(self, number: int | None) -> int:
        number = number or self._next_older()
        if number is None:
            raise AgentError(f"{self.paths.label} has no earlier generation")
        if number not in self.finished():
            available = ", ".join(map(str, self.finished()))
            raise AgentError(f"{self.paths.label} has no generation {number}, only {available}")
        if number != self.current:
            hold = records.read(self.paths.hold) or self.record(self.current)
            records.write(self.paths.hold, {"spec": hold.get("spec")})
            self.publish(number)
        return number

    def release(self) -> bool:
        held = self.paths.hold.exists()
        self.paths.hold.unlink(missing_ok=True)
        return held

    def describe(self) -> list[Record]:
        retired = {change["from"]: change["at"] for change in self._changes()}
        current, previous, held = self.current, self._previous(), self.paths.hold.exists()
        return [
            self.record(number)
            | {
                "current": number == current,
                "previous": number in previous,
                "held": held and number == current,
                "retired": None if number == current else retired.get(number),
            }
            for number in self.finished()
        ]

    def remove(self, number: int) -> None:
        if number == self.current or number in self._previous():
            raise AgentError(f"{self.paths.label} {number} is the current or previous generation")
        prefix = self.paths.prefix(number)
        try:
            if self.paths.own(number).exists():
                self.paths.own(number).chmod(0o755)
                self.paths.record(number).unlink(missing_ok=True)
            remove_tree(prefix)
        except PermissionError:
            owner = prefix.owner()
            raise AgentError(f"{prefix} is sealed, so only {owner} can remove it") from None

    def _changes(self) -> list[Record]:
        return list(records.read(self.paths.history).get("changes", []))

    def _previous(self) -> set[int | None]:
        """The one that the current replaced, and the one that a rollback would bring back."""
        replaced = [change["from"] for change in self._changes() if change["to"] == self.current]
        return {self._next_older(), *replaced[-1:]} - {self.current}

    def _next_older(self) -> int | None:
        published = {change["from"] for change in self._changes()}
        current = self.current or 0
        return max((n for n in self.finished() if n < current and n in published), default=None)


def list_generations(root: Path) -> dict[str, list[Generation]]:
    """Those of every env, by its label."""
    envs = (Generations(EnvPaths(root, name)) for name in sorted(os.listdir(root / "generations")))
    return {env.paths.label: list(map(Generation.from_record, env.describe())) for env in envs}


def numbered(folder: Path) -> list[int]:
    names = os.listdir(folder) if folder.is_dir() else []
    return sorted(int(name) for name in names if name.isdigit())


def remove_tree(top: Path) -> None:
    """Only folders are made writable: the files are shared with other envs."""
    for folder, _, _ in os.walk(top):
        if not os.access(folder, os.W_OK):
            os.chmod(folder, 0o755)
    if top.exists():
        shutil.rmtree(top)
