"""The generations of one env, and which of them is published."""

import getpass
import json
import os
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Self

from gpuprov.node.agent import AgentError, records
from gpuprov.node.agent.leases import Lease, read_leases
from gpuprov.node.agent.records import Record
from gpuprov.node.agent.state import editing_state, read_state
from gpuprov.node.atomic import replacing
from gpuprov.node.layout import EnvPaths, linked_number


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
    candidate: bool = False
    held: bool = False
    protected: bool = False
    retired: float | None = None
    origin: str = ""
    """LABEL/NUMBER of the folder that it was built in."""
    aliases: list[str] = field(default_factory=list)
    """What it is called since its env was renamed, each as LABEL/NUMBER."""
    leases: list[Lease] | None = None

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(**{f.name: record[f.name] for f in fields(cls) if f.name in record})


@dataclass(frozen=True)
class Generations:
    """Whoever calls a method that changes something holds the env's lock."""

    paths: EnvPaths

    @property
    def current(self) -> int | None:
        return linked_number(self.paths.link)

    @property
    def candidate(self) -> int | None:
        return linked_number(self.paths.candidate)

    def record(self, number: int | None) -> Record:
        record = records.read(self.paths.record(number)) if number else {}
        return record and record | {"number": number}

    def read_lock(self, number: int) -> Record:
        self._require(number)
        return Record(json.loads((self.paths.own(number) / "lock.json").read_bytes()))

    def finished(self) -> list[int]:
        return [n for n in numbered(self.paths.folder) if self.paths.record(n).exists()]

    def unfinished(self) -> set[int]:
        return {n for n in numbered(self.paths.folder) if n != self.current} - {*self.finished()}

    def once_published(self) -> set[int]:
        return {change["from"] for change in self._changes()}

    def publish(self, number: int) -> None:
        """The history comes first, so that no generation is ever retired without a date."""
        self.note_change(self.current, number)
        _point(self.paths.link, self.paths.prefix(number))
        if number == self.candidate:
            self.paths.candidate.unlink()
        self.cancel_removal()

    def note_change(self, old: int | None, new: int | None) -> None:
        change = {"from": old, "to": new, "at": time.time(), "by": getpass.getuser()}
        records.write(self.paths.history, {"changes": [*self._changes(), change]})

    def nominate(self, number: int | None) -> None:
        """Makes a generation the candidate, or leaves the env without one."""
        if earlier := self.candidate:
            with editing_state(self.paths) as state:
                state.withdrawn[str(earlier)] = time.time()
        if number:
            _point(self.paths.candidate, self.paths.prefix(number))
        else:
            self.paths.candidate.unlink(missing_ok=True)

    def promote(self) -> int | None:
        """The candidate that is now published, if there was one."""
        if number := self.candidate:
            self._require(number, usable=True)
            self.publish(number)
            self.release()
        return number

    def roll_back(self, number: int | None) -> int:
        number = number or self._next_older()
        if number is None or self.current is None:
            raise AgentError(f"{self.paths.label} has no earlier generation")
        self._require(number, usable=True)
        self.hold_against((records.read(self.paths.hold) or self.record(self.current)).get("spec"))
        self.hold_against(self.record(self.candidate).get("spec"))
        if number != self.current:
            self.publish(number)
        return number

    def hold_against(self, spec: str | None) -> None:
        """Deploys do not publish this spec. `at` tells a queued build that the hold is news."""
        if spec:
            hold = records.read(self.paths.hold) or {"spec": spec}
            also = sorted({*hold.get("also", ()), spec} - {hold["spec"]})
            records.write(self.paths.hold, {"spec": hold["spec"], "also": also, "at": time.time()})

    def release(self) -> bool:
        held = self.paths.hold.exists()
        self.paths.hold.unlink(missing_ok=True)
        return held

    def protect(self, number: int, wanted: bool) -> None:
        self._require(number)
        with editing_state(self.paths) as state:
            others = set(state.protected) - {number}
            state.protected = sorted(others | {number} if wanted else others)

    def cancel_removal(self) -> None:
        with editing_state(self.paths) as state:
            state.removed = None

    def describe(self, aliases: Mapping[str, list[str]] | None = None) -> list[Record]:
        aliases = _aliases(self.paths.root) if aliases is None else aliases
        state, current, candidate = read_state(self.paths), self.current, self.candidate
        retired = {int(number): at for number, at in state.withdrawn.items()}
        retired |= {change["from"]: change["at"] for change in self._changes()}
        previous = self._previous()

        def describe(number: int) -> Record:
            paths, built_as = self.paths.origin(number)
            return self.record(number) | {
                "current": number == current,
                "previous": number in previous,
                "candidate": number == candidate,
                "held": number == current and self.paths.hold.exists(),
                "protected": number in state.protected,
                "retired": None if number in (current, candidate) else retired.get(number),
                "origin": f"{paths.label}/{built_as}",
                "aliases": aliases.get(f"{self.paths.label}/{number}", []),
                "leases": read_leases(self.paths.leases(number)),
            }

        return list(map(describe, self.finished()))

    def get(self, number: int) -> Generation:
        self._require(number)
        return next(Generation.from_record(r) for r in self.describe() if r["number"] == number)

    def _require(self, number: int, usable: bool = False) -> None:
        label = self.paths.label
        if number not in (finished := self.finished()):
            only = f", only {', '.join(map(str, finished))}" if finished else ""
            raise AgentError(f"{label} has no generation {number}{only}")
        if usable and not self.paths.is_usable(number):
            raise AgentError(f"{label} {number} has lost its Python, or was built in another root")

    def _changes(self) -> list[Record]:
        return list(records.read(self.paths.history).get("changes", []))

    def _previous(self) -> set[int | None]:
        """The one that the current replaced, and the one that a rollback would bring back."""
        replaced = [change["from"] for change in self._changes() if change["to"] == self.current]
        return {self._next_older(), *replaced[-1:]} - {self.current} if self.current else set()

    def _next_older(self) -> int | None:
        published, current = self.once_published(), self.current or 0
        return max((n for n in self.finished() if n < current and n in published), default=None)


def list_generations(root: Path) -> dict[str, list[Generation]]:
    """Those of every env, by its label."""
    envs = (Generations(EnvPaths(root, name)) for name in sorted(os.listdir(root / "generations")))
    aliases = _aliases(root)
    return {e.paths.label: list(map(Generation.from_record, e.describe(aliases))) for e in envs}


def _aliases(root: Path) -> dict[str, list[str]]:
    aliases: dict[str, list[str]] = {}
    for link in filter(Path.is_symlink, sorted(root.glob("generations/*/[0-9]*"))):
        origin = "/".join(link.readlink().parts[-2:])
        aliases.setdefault(origin, []).append(f"{link.parent.name}/{link.name}")
    return aliases


def _point(link: Path, target: Path) -> None:
    with replacing(link) as draft:
        draft.symlink_to(os.path.relpath(target, link.parent))


def numbered(folder: Path) -> list[int]:
    names = os.listdir(folder) if folder.is_dir() else []
    return sorted(int(name) for name in names if name.isdigit())


def remove_tree(top: Path) -> None:
    """Only folders are made writable: the files are shared with other envs."""
    if top.is_symlink():
        top.unlink()
    for folder, _, _ in os.walk(top):
        if not os.access(folder, os.W_OK):
            os.chmod(folder, 0o755)
    if top.exists():
        shutil.rmtree(top)
