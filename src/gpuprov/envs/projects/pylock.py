"""pylock.toml, the standard lock, which uv's and pixi's locks are also turned into."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from packaging.pylock import Pylock, PylockValidationError

from gpuprov.envs.project import Entry, ForeignLock, Project, files_of
from gpuprov.envs.projects.choices import PYTHON_VERSION, chosen, is_project_itself, python_limits
from gpuprov.envs.projects.toml import read_toml
from gpuprov.envs.spec import EnvSpec
from gpuprov.errors import InputError
from gpuprov.site.envs import Env

_INSTALLERS = ("pip", "setuptools", "wheel")


def read(env: Env, _platform: str) -> EnvSpec:
    data = usable(read_toml(env.file), env)
    extras = chosen(env.file, "extra", env.extras, data.get("extras", ()))
    offered = [*data.get("dependency-groups", ()), *data.get("default-groups", ())]
    groups = None if env.groups is None else tuple(chosen(env.file, "group", env.groups, offered))
    project = Project(
        python=python_limits(env, {env.file: data.get("requires-python", "")}),
        lock=ForeignLock("make it again with its own tool", (), data, tuple(extras), groups),
        files=(env.file.with_name(PYTHON_VERSION),),
    )
    # It need not say which packages were asked for, so all count as that.
    names = (each["name"] for each in data["packages"] if "directory" not in each)
    return EnvSpec(pip=worth_naming(names), project=project)


def worth_naming(names: Iterable[str]) -> tuple[str, ...]:
    """A build imports the named packages together, which pip and setuptools do not survive."""
    return tuple(name for name in dict.fromkeys(names) if name not in _INSTALLERS)


def usable(data: dict[str, Any], env: Env) -> dict[str, Any]:
    """Validated, with absolute paths, and a URL for every file."""
    packages = data.setdefault("packages", [])
    for package in packages if isinstance(packages, list) else ():
        for file in files_of(package) if isinstance(package, dict) else ():
            # The standard requires a hash, but uv and pixi lock files whose index gives none.
            file["hashes"] = file.get("hashes") or {"none": ""}
            file.pop("upload-time", None)
    try:
        Pylock.from_dict(data)
    except PylockValidationError as error:
        raise InputError(f"{env.file}: not a valid lock: {error}") from None
    for package in packages:
        for part in (*files_of(package), package.get("directory", {}), package.get("vcs", {})):
            if "path" in part and "url" not in part:
                part["path"] = os.path.normpath(env.file.parent / part["path"])
                part["url"] = Path(part["path"]).as_uri()
        if package.get("vcs", {}).get("type", "git") != "git":
            raise InputError(f"{env.file}: {package['name']} is in a repository that is not git")

    def is_wanted(package: Entry) -> bool:
        folder = package.get("directory", {}).get("path")
        return env.install_project or not (folder and is_project_itself(env, folder))

    return data | {"packages": list(filter(is_wanted, packages))}
