"""The lock file: JSON with a package to a line. It names channels and files, never mirrors."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from gpuprov.errors import InputError
from gpuprov.hardware.target import Target
from gpuprov.node.atomic import write_atomically
from gpuprov.site import Software
from gpuprov.site.validation import validated
from gpuprov.site.values import Model, Sha256, shaped
from gpuprov.site.yamlfile import read_text

SCHEMA = 1

FileName = Annotated[str, shaped(r"\w[\w.+!=@-]*", "a plain file name")]


class CondaPackage(Model):
    name: str
    version: str
    build: str
    channel: str
    subdir: str
    file: FileName
    sha256: Sha256
    size: int


class PipPackage(Model):
    name: str
    version: str
    file: FileName
    sha256: Sha256
    size: int = 0
    url: str | None = None
    """Only for a file that the env names by URL or path. The others are found in its indexes."""


class PinnedSource(Model):
    """Code to be built: an archive, a git commit, or a folder on the controller."""

    name: str
    archive: PipPackage | None = None
    git: str | None = None
    ref: str | None = None
    commit: Annotated[str, shaped(r"[0-9a-f]{40,64}", "a commit id")] | None = None
    path: str | None = None
    """Relative to the site file."""
    subdirectory: str | None = None
    build_requires: tuple[PipPackage, ...] = ()


class Lock(Model):
    schema_version: int = Field(SCHEMA, alias="schema")
    inputs: str
    """A digest of the env's specs: see `EnvRequest.inputs`."""
    target: Target
    conda: tuple[CondaPackage, ...]
    pip: tuple[PipPackage, ...] = ()
    sources: tuple[PinnedSource, ...] = ()

    @property
    def python(self) -> str:
        return next(package.version for package in self.conda if package.name == "python")

    @property
    def packages(self) -> list[PipPackage | CondaPackage]:
        return [*self.pip, *self.conda]

    def version_of(self, name: str) -> str | None:
        return next((package.version for package in self.packages if package.name == name), None)

    def versions(self) -> dict[str, str]:
        """Every package, with what it is pinned to."""
        sources = {
            source.name: source.commit or (source.archive.file if source.archive else "a folder")
            for source in self.sources
        }
        conda = {package.name: f"{package.version} {package.build}" for package in self.conda}
        return conda | {f"{p.name} (pip)": p.version for p in self.pip} | sources

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


def lock_path(site: Software, env: str, arch: str) -> Path:
    return site.locks / f"{env}_{arch}.lock"


def read_lock(path: Path) -> Lock | None:
    return parse_lock(read_json(path, "a lock"), str(path)) if path.exists() else None


def read_json(path: Path, what: str) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}:{error.lineno}: not {what}: {error.msg}. Restore it, or delete it."
        ) from None


def parse_lock(data: Any, place: str) -> Lock:
    if not isinstance(data, dict) or data.get("schema") != SCHEMA:
        raise InputError(f"{place}: not a lock of schema {SCHEMA}. Is this gpuprov older than it?")
    return validated(Lock, data, lambda _: place)


def write_lock(path: Path, lock: Lock) -> None:
    write_json_lines(path, lock.to_json())


def write_json_lines(path: Path, data: Mapping[str, Any]) -> None:
    """Each key gets a line, and so does each row of a list."""

    def entry(key: str, value: Any) -> str:
        if isinstance(value, list) and value:
            rows = ",\n".join(f"    {json.dumps(row)}" for row in value)
            return f'  "{key}": [\n{rows}\n  ]'
        return f'  "{key}": {json.dumps(value)}'

    entries = ",\n".join(entry(key, value) for key, value in data.items())
    try:
        write_atomically(path, f"{{\n{entries}\n}}\n")
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def differences(old: Lock | None, new: Lock) -> Iterator[str]:
    before, after = old.versions() if old else {}, new.versions()
    for name in sorted(before.keys() | after.keys()):
        if name not in before:
            yield f"+ {name} {after[name]}"
        elif name not in after:
            yield f"- {name} {before[name]}"
        elif before[name] != after[name]:
            yield f"~ {name} {before[name]} -> {after[name]}"
