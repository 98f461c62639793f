"""Scripts and templates that run on nodes. Python here uses the standard library alone."""

import shlex
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent


@cache
def source(name: str | Path) -> str:
    """A file of this package, or any other by its absolute path."""
    return (FOLDER / name).read_text(encoding="utf-8")


@cache
def program(package: str, *patterns: str) -> dict[str, str]:
    """A folder that Python runs as `package.main`: the files that match, and the Slurm package."""
    paths = sorted(FOLDER.with_name("slurm").glob("*.py"))
    paths += sorted(path for pattern in patterns for path in FOLDER.glob(pattern))
    files = {str(path.relative_to(FOLDER.parents[1])): path.read_text("utf-8") for path in paths}
    main = f"from gpuprov.node.{package}.main import main\n\nmain()\n"
    return {"gpuprov/__init__.py": "", **files, "__main__.py": main}


def script(*names: str | Path, **variables: object) -> str:
    """Shell files, joined, after quoted assignments of the variables that they read."""
    assignments = [f"{key}={shlex.quote(str(value))}" for key, value in variables.items()]
    return "\n".join([*assignments, *map(source, names)])
