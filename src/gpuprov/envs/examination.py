"""What was learnt from a lock's binaries, kept beside it as NAME_ARCH.binaries.json."""

import json
from pathlib import Path

from pydantic import Field

from gpuprov.envs.digest import digest
from gpuprov.envs.lock import Lock, write_json_lines
from gpuprov.errors import InputError
from gpuprov.linking.evidence import Linkage, Record
from gpuprov.site import Software

SCHEMA = 1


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
    schema_version: int = Field(SCHEMA, alias="schema")
    lock: str
    cuda_sources: tuple[str, ...] = ()
    """The source builds that hold CUDA or HIP files."""
    advice: Advice | None = None
    seen: dict[str, Seen] = {}


def lock_digest(lock: Lock) -> str:
    return digest({key: value for key, value in lock.to_json().items() if key != "target"})


def examination_path(site: Software, env: str, arch: str) -> Path:
    return site.locks / f"{env}_{arch}.binaries.json"


def read_examination(site: Software, env: str, arch: str, lock: Lock) -> Examination | None:
    """None if the file is missing, or belongs to another version of the lock."""
    path = examination_path(site, env, arch)
    if not path.exists():
        return None
    try:
        stored = json.loads(path.read_bytes())
        if stored["schema"] == SCHEMA:
            is_current = stored["lock"] == lock_digest(lock)
            return Examination.model_validate(stored) if is_current else None
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(
        f"{path}: not a record of binaries of schema {SCHEMA}. "
        "Delete it and lock again, or upgrade gpuprov."
    )


def write_examination(site: Software, env: str, arch: str, examination: Examination) -> None:
    data = examination.model_dump(mode="json", exclude_defaults=True)
    heading = {"schema": SCHEMA, "lock": examination.lock}
    write_json_lines(examination_path(site, env, arch), heading | data)
