"""A copy of the site that all of a cluster's users may read."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from gpuprov.envs.projects import read_spec
from gpuprov.errors import InputError, redact
from gpuprov.site import Site
from gpuprov.site.yamlfile import MAX_LOCK_BYTES, read_text

_CONTROLLERS_OWN: dict[str, Any] = {
    "locks": True,
    "cache": True,
    "connection": True,
    "accounts": {"keys"},
    "users": {"__all__": {"keys"}},
}
_WAY_IN = ("ssh_config", "on_login", "jump")
_INCLUDE = re.compile(
    r"""^[\s"'-]*?(?:-r|-c|--requirement|--constraint)[ =]*(?:file:)?([^\s"']+)""", re.MULTILINE
)


def site_copy(site: Site) -> dict[str, str]:
    """Texts by path: site.yaml, with any overlay applied, and the env files with their includes."""
    folder = site.path.parent
    data = site.model_dump(by_alias=True, exclude_unset=True, exclude=_CONTROLLERS_OWN)
    # How one admin connects, in an overlay, must not be another's drift.
    connection = site.as_written("connection") or {}
    if on_the_cluster := {key: value for key, value in connection.items() if key not in _WAY_IN}:
        data["connection"] = on_the_cluster
    texts = {"site.yaml": yaml.safe_dump(_plain(data, folder), sort_keys=False)}
    variants = [part for env in site.envs.values() for part in (env, *env.arch.values())]
    waiting = [variant.file for variant in variants if variant.file]
    waiting += [path for arch in site.archs for path in _read_beside(site, arch)]
    for path in waiting:
        if (name := _name(path, folder)) not in texts and path.is_file():
            texts[name] = read_text(path, MAX_LOCK_BYTES)
            waiting.extend(_includes(path, texts[name]))
    return {name: without_secrets(text) for name, text in texts.items()}


def _read_beside(site: Site, arch: str) -> Iterator[Path]:
    """A project's other files, such as the pyproject.toml of a uv.lock."""
    for env in site.envs_on(arch).values():
        with suppress(InputError):  # The env reports that itself.
            project = read_spec(env, site.platform_of(arch)).project
            yield from project.files if project else ()


def _plain(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item, folder) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, folder) for item in value]
    return _name(value, folder) if isinstance(value, Path) else value


def _name(path: Path, folder: Path) -> str:
    """Files from above the site's folder keep their places relative to each other."""
    parts = Path(os.path.relpath(path, folder)).parts
    return "/".join("above" if part == ".." else part for part in parts)


def _includes(path: Path, text: str) -> Iterator[Path]:
    return (path.parent / name for name in _INCLUDE.findall(text))


def without_secrets(text: str) -> str:
    """The URLs stay usable by someone whose own credentials are in ~/.netrc."""
    parts = re.split(r"(ssh://[\w.-]+@)", text)  # such a user is no secret
    parts[::2] = [redact(part).replace("://***@", "://") for part in parts[::2]]
    return "".join(parts).replace("/t/***/", "/")
