"""Dotted versions of drivers, toolkits and libraries, compared by number."""

import re


def version_key(version: str) -> tuple[int, ...]:
    """`535.104.05` becomes (535, 104, 5). Whatever follows the leading numbers is dropped."""
    match = re.match(r"[0-9]+(?:\.[0-9]+)*", version)
    return tuple(map(int, match[0].split("."))) if match else ()
