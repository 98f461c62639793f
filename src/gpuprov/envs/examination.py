"""What was learnt from an env's binaries, kept beside its lock."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import Field

from gpuprov.envs.digest import digest
from gpuprov.envs.lock import Lock, write_json_lines
from gpuprov.envs.request import EnvRequest
from gpuprov.errors import InputError
from gpuprov.linking.evidence import Linkage, Record
from gpuprov.node.atomic import write_atomically
from gpuprov.node.binaries import Inspection

SCHEMA = 1

T = TypeVar("T")


class Advice(Record):
    """Suggested pins, already locked and checked, for an env whose own pins cannot run."""

    reasons: dict[str, str]
    """By class: a digest of the failure that they fix. They are suggested for no other."""
    pins: tuple[str, ...] = ()
    """Empty if no working pins were found."""
    arch_only: bool = False
    """They do not suit the other archs that share the env file."""
    by_class: dict[str, tuple[str, ...]] = {}
    """Pins for each class, if no one set suits the whole arch."""


class Seen(Record):
    """The libraries that a deploy found on one node of a class: their files, by soname."""

    profile: str
    """A digest of the profile that was loaded."""
    asked: tuple[str, ...]
    library_path: dict[str, str] = {}
    system: dict[str, str] = {}


class Examination(Linkage):
    """NAME_ARCH.binaries.json."""

    schema_version: int = Field(SCHEMA, alias="schema")
    lock: str
    cuda_sources: tuple[str, ...] = ()
    """The source builds that hold CUDA or HIP files."""
    advice: Advice | None = None
    seen: dict[str, Seen] = {}


def lock_digest(lock: Lock) -> str:
    return digest({key: value for key, value in lock.to_json().items() if key != "target"})


def read_examination(request: EnvRequest, lock: Lock) -> Examination | None:
    """None if the file is missing, or belongs to another version of the lock."""

    def parse(stored: Any) -> Examination | None:
        return Examination.model_validate(stored) if stored["lock"] == lock_digest(lock) else None

    path = request.lock_path.with_suffix(".binaries.json")
    return _read(path, parse, "a record of binaries", "lock again")


def write_examination(request: EnvRequest, examination: Examination) -> None:
    data = examination.model_dump(mode="json", exclude_defaults=True)
    heading = {"schema": SCHEMA, "lock": examination.lock}
    write_json_lines(request.lock_path.with_suffix(".binaries.json"), heading | data)


def read_inspections(request: EnvRequest) -> dict[str, tuple[str, Inspection]]:
    """What the last build found in the packages that come from modules, and their versions."""

    def parse(stored: Any) -> dict[str, tuple[str, Inspection]]:
        entries = stored["packages"].items()
        return {name: (each["version"], Inspection.from_json(each)) for name, each in entries}

    path = request.lock_path.with_suffix(".inspected.json")
    return _read(path, parse, "an inspection", "deploy") or {}


def write_inspections(request: EnvRequest, packages: Mapping[str, Any]) -> None:
    """By package: its `version`, and the JSON of its inspection."""
    text = json.dumps({"schema": SCHEMA, "packages": packages}, indent=2, sort_keys=True)
    write_atomically(request.lock_path.with_suffix(".inspected.json"), text + "\n")


def _read(path: Path, parse: Callable[[Any], T], what: str, cure: str) -> T | None:
    if not path.exists():
        return None
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        stored = json.loads(path.read_bytes())
        if stored["schema"] == SCHEMA:
            return parse(stored)
    raise InputError(
        f"{path}: not {what} of schema {SCHEMA}. Delete it and {cure}, or upgrade gpuprov."
    )
