"""Dotted versions of drivers, toolkits and libraries, compared by number."""

import re
from collections.abc import Mapping
from typing import TypeVar

T = TypeVar("T")


def version_key(version: str | None) -> tuple[int, ...]:
    """`535.104.05` becomes (535, 104, 5). Whatever follows the leading numbers is dropped."""
    match = re.match(r"[0-9]+(?:\.[0-9]+)*", version or "")
    return tuple(map(int, match[0].split("."))) if match else ()


def series(version: str | None) -> str:
    """`2.8.0+cu128` becomes `2.8`."""
    return ".".join(map(str, version_key(version)[:2]))


def older(version: str | None, other: str | None) -> bool:
    """Compared as far as both go: driver `525` is not older than `525.60.13`. Nor is None."""
    mine, theirs = version_key(version), version_key(other)
    return mine[: len(theirs)] < theirs[: len(mine)]


def same_release(version: str, other: str) -> bool:
    """Compared as far as both go: `9.1` is `9.1.0.70`."""
    return not older(version, other) and not older(other, version)


def same_major(version: str | None, other: str | None) -> bool:
    return version_key(version)[:1] == version_key(other)[:1]


def closest(rows: Mapping[str, T], version: str) -> T | None:
    """The row for 11.4.0, or else for 11.4, or else for 11."""
    parts = version.split(".")
    keys = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    return next((rows[key] for key in keys if key in rows), None)


def since(rows: Mapping[str, T], version: str) -> T | None:
    """The row of the newest release that is not after this one."""
    begun = [first for first in rows if version_key(first) <= version_key(version)]
    return rows[max(begun, key=version_key)] if begun else None
