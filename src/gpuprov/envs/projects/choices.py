"""What the env's keys choose from a project: its Python, extras and groups."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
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


def chosen_platform(env: Env, platform: str, offered: Sequence[str]) -> tuple[str, list[str]]:
    """Among a pixi environment's platforms for this subdir, best first. Also gives a note."""
    if not offered:
        raise InputError(
            f"{env.file}: environment {env.environment or 'default'} is not for {platform}. "
            f"Add that with `pixi workspace platform add {platform}`."
        )
    if env.platform:
        chosen(env.file, "platform", [env.platform], offered)
        return next(
            n for n in offered if canonicalize_name(n) == canonicalize_name(env.platform)
        ), []
    others = ", ".join(offered[1:])
    note = f'{env.file}: platform {offered[0]} is used. "platform" can choose {others} instead.'
    return offered[0], [note] if others else []


def is_project_itself(env: Env, folder: str | Path) -> bool:
    return Path(folder).resolve() == env.file.parent.resolve()
