"""Telling which kind an env file is."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from gpuprov.envs.projects import conda_lists, pip_projects, pixi, pixi_lock, pylock, uv_lock
from gpuprov.envs.projects.toml import read_toml
from gpuprov.envs.spec import EnvSpec, read_env_file
from gpuprov.errors import InputError
from gpuprov.site.envs import Env
from gpuprov.site.yamlfile import MAX_LOCK_BYTES, read_text

_KEYS = ("python", "extras", "groups", "environment", "platform", "install_project")
_TO_REQUIREMENTS = "Export a requirements.txt or a pylock.toml from it, and name that."
_OTHER_TOOLS = {
    "poetry.lock": _TO_REQUIREMENTS,
    "pdm.lock": _TO_REQUIREMENTS,
    "Pipfile": _TO_REQUIREMENTS,
    "Pipfile.lock": _TO_REQUIREMENTS,
    "setup.py": "Reading it would run it. List its dependencies in a requirements.txt.",
    "setup.cfg": "List its dependencies in a requirements.txt.",
}


@dataclass(frozen=True)
class Format:
    name: str
    read: Callable[[Env, str], EnvSpec]
    keys: tuple[str, ...]
    """The env's keys that choose among what such a file offers."""


_CONDA = Format("an environment.yml", lambda env, at: read_env_file(env.file, at), ("python",))
_EXPORT = Format("a list from `conda list --export`", conda_lists.read_export, ())
_EXPLICIT = Format("an @EXPLICIT list", conda_lists.read_explicit, ())
_PIXI_KEYS = ("environment", "platform", "install_project")
_PIXI = Format("a pixi manifest", pixi.read, ("python", *_PIXI_KEYS))
_PIXI_LOCK = Format("a pixi.lock", pixi_lock.read, _PIXI_KEYS)
_REQUIREMENTS = Format(
    "a requirements file", pip_projects.read_requirements, ("python", "install_project")
)
_PYTHON_KEYS = ("python", "extras", "groups", "install_project")
_PYPROJECT = Format("a pyproject.toml", pip_projects.read_pyproject, _PYTHON_KEYS)
_UV_LOCK = Format("a uv.lock", uv_lock.read, _PYTHON_KEYS)
_PYLOCK = Format("a pylock.toml", pylock.read, _PYTHON_KEYS)


def read_spec(env: Env, platform: str = "linux-64") -> EnvSpec:
    """Raises InputError if the file is wrong, or the env's keys do not suit it."""
    kind = _format_of(env.file)
    for key in _KEYS:
        if key not in kind.keys and getattr(env, key) != Env.model_fields[key].default:
            takes = f"It takes {', '.join(kind.keys)}." if kind.keys else "It leaves no choice."
            raise InputError(f'{env.file}: "{key}" does not apply to {kind.name}. {takes}')
    spec = kind.read(env, platform)
    if env.python and kind in (_CONDA, _PIXI):
        return replace(spec, conda=(*spec.conda, f"python={env.python}"))
    return spec


def is_env_file(path: Path) -> bool:
    """As opposed to a site file, its folder or an inventory."""
    if path.name in _OTHER_TOOLS or path.suffix in (".toml", ".lock"):
        return True
    if not path.is_file() or path.suffix == ".py":
        return False
    text = read_text(path, MAX_LOCK_BYTES)
    if _has_key(text, "schema|compute"):
        return False
    return _has_key(text, "dependencies") or _format_of(path) is not _CONDA


def _format_of(path: Path) -> Format:
    if cure := _OTHER_TOOLS.get(path.name):
        raise InputError(f"{path}: gpuprov does not read this kind of file. {cure}")
    if path.suffix == ".toml":
        return _toml_format(path)
    if path.name in ("uv.lock", "pixi.lock"):
        return _UV_LOCK if path.name == "uv.lock" else _PIXI_LOCK
    text = read_text(path)
    if _has_key(text, "dependencies"):  # An environment.yml may have any name.
        return _CONDA
    if re.search(r"^\s*@EXPLICIT\s*$", text, re.MULTILINE):
        return _EXPLICIT
    if "conda create --name <env> --file" in text:
        return _EXPORT
    if path.suffix in (".txt", ".in") or re.fullmatch(r"requirements.*\.lock", path.name):
        return _REQUIREMENTS
    if path.suffix == ".lock":
        raise InputError(f"{path}: a lock must keep its name, which is uv.lock or pixi.lock")
    return _CONDA


def _toml_format(path: Path) -> Format:
    data = read_toml(path)
    if "lock-version" in data or path.name.startswith("pylock"):
        return _PYLOCK
    return _PIXI if pixi.is_manifest(path, data) else _PYPROJECT


def _has_key(text: str, pattern: str) -> bool:
    return bool(re.search(rf"""(^|[{{,])[ "']*({pattern})["' ]*:(\s|\[)""", text, re.MULTILINE))
