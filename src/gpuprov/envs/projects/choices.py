"""What the env's keys choose from a project: its Python, extras and groups."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from gpuprov.errors import InputError, did_you_mean
from gpuprov.site.envs import Env
from gpuprov.site.yamlfile import read_text

PYTHON_VERSION = ".python-version"


def python_limits(env: Env, required: Mapping[Path, str]) -> str:
    """`required` has each file's requires-python. The env's key overrides .python-version."""
    limits = {str(path): text for path, text in required.items() if text}
    pin = env.file.with_name(PYTHON_VERSION)
    if env.python:
        limits['the env\'s "python"'] = f"=={env.python}.*"
    elif pin.is_file() and (found := re.search(r"^[a-z@-]*(3\.\d+)", read_text(pin), re.MULTILINE)):
        # The channel may lack that very patch release.
        limits[str(pin)] = f"=={found[1]}.*"
    allowed = SpecifierSet()
    for place, text in limits.items():
        try:
            allowed &= text
        except InvalidSpecifier:
            raise InputError(f"{place}: {text!r} is not a range of Python versions") from None
    if not any(allowed.contains(f"3.{m}.{patch}") for m in range(30) for patch in range(30)):
        asked = "; ".join(f"{text} in {place}" for place, text in limits.items())
        raise InputError(f"{env.file}: no Python 3 suits all of: {asked}")
    return str(allowed)


def chosen(file: Path, what: str, names: Iterable[str], offered: Collection[str]) -> list[str]:
    """The names in their normal form. Raises InputError for one that the file does not offer."""
    known, wanted = set(map(canonicalize_name, offered)), list(map(canonicalize_name, names))
    for name in wanted:
        if name not in known:
            hint = did_you_mean(name, offered) or f" It has {', '.join(offered) or 'none'}."
            raise InputError(f'{file}: there is no {what} "{name}".{hint}')
    return list(wanted)


def is_project_itself(env: Env, folder: str | Path) -> bool:
    return Path(folder).resolve() == env.file.parent.resolve()
