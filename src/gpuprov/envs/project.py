"""What a project's own files say, beyond what an environment.yml can."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from gpuprov.envs.downloads import local_path

Entry = dict[str, Any]
"""A package, or one of its files, in the standard pylock.toml form."""


def files_of(package: Entry) -> list[Entry]:
    given = (package.get(kind) for kind in ("sdist", "archive", "wheels"))
    files = (file for each in given for file in (each if isinstance(each, list) else [each]))
    return [file for file in files if isinstance(file, dict)]


@dataclass(frozen=True)
class Folder:
    """A local package. It is built on the cluster, and no solver ever sees it."""

    name: str
    path: Path
    marker: str = ""


@dataclass(frozen=True)
class CondaFile:
    url: str
    sha256: str | None = None
    md5: str | None = None
    size: int = 0


@dataclass(frozen=True)
class ForeignLock:
    """The files that another tool has chosen."""

    relock: str
    """How to make it again, as the end of a sentence."""
    conda: tuple[CondaFile, ...] = ()
    """Empty if it locks only pip's packages."""
    pylock: dict[str, Any] | None = None
    """With absolute paths."""
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] | None = None


@dataclass(frozen=True)
class UvSettings:
    """Parts of `[tool.uv]` that no line of a requirements file can say."""

    sources: Mapping[str, list[Entry]] = field(default_factory=dict)
    indexes: tuple[Entry, ...] = ()
    overrides: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()
    metadata: tuple[Entry, ...] = ()


@dataclass(frozen=True)
class Project:
    python: str | None = None
    """The versions to choose from, as pip writes them. None where conda's packages decide."""
    folders: tuple[Folder, ...] = ()
    hashes: Mapping[str, list[str]] = field(default_factory=dict)
    """By package: the `ALGORITHM:DIGEST` of each file that may be installed."""
    uv: UvSettings = field(default_factory=UvSettings)
    conda_constraints: tuple[str, ...] = ()
    lock: ForeignLock | None = None
    files: tuple[Path, ...] = ()
    """All that were read."""
    notes: tuple[str, ...] = ()
    """What the project's own tool would do differently."""

    def inputs(self, relative: Callable[[Path], str]) -> list[str]:
        """All that a solution depends on, the same in every checkout."""

        def lines(key: str, value: Any) -> list[str]:
            if isinstance(value, dict):
                return [line for name in sorted(value) for line in lines(name, value[name])]
            if isinstance(value, list | tuple):
                return [line for item in value for line in lines(key, item)]
            text = str(value or "")
            path = Path(text) if text.startswith("/") else local_path(text)
            return [f"{key} {relative(path) if path else text}"] if text else []

        return lines("", asdict(self) | {"files": (), "notes": ()})
