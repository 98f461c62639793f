"""Scripts and templates that run on nodes. Python here uses the standard library alone."""

import shlex
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent


@cache
def source(name: str | Path) -> str:
    """A file of this package, or any other by its absolute path."""
    return (FOLDER / name).read_text(encoding="utf-8")


def script(*names: str | Path, **variables: object) -> str:
    """Shell files, joined, after quoted assignments of the variables that they read."""
    assignments = [f"{key}={shlex.quote(str(value))}" for key, value in variables.items()]
    return "\n".join([*assignments, *map(source, names)])
