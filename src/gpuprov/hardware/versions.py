"""Dotted versions of drivers, toolkits and libraries, compared by number."""

import re


def version_key(version: str) -> tuple[int, ...]:
    """`535.104.05` becomes (535, 104, 5). Whatever follows the leading numbers is dropped."""
    match = re.match(r"[0-9]+(?:\.[0-9]+)*", version)
    return tuple(map(int, match[0].split("."))) if match else ()


def series(version: str) -> str:
    """`2.8.0+cu128` becomes `2.8`."""
    return ".".join(map(str, version_key(version)[:2]))


def older(version: str, other: str) -> bool:
    """Compared as far as both go: driver `525` is not older than `525.60.13`."""
    mine, theirs = version_key(version), version_key(other)
    return mine[: len(theirs)] < theirs[: len(mine)]
