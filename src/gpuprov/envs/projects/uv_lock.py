"""uv.lock, as `uv sync --frozen` would install it."""

import sys
import tomllib
from collections.abc import Iterator
from typing import Any

from gpuprov.envs.project import ForeignLock, Project, UvSettings
from gpuprov.envs.projects import pylock
from gpuprov.envs.projects.choices import PYTHON_VERSION, python_limits
from gpuprov.envs.projects.pip_projects import UV_TOML, uv_settings
from gpuprov.envs.projects.pyproject import NAME, Pyproject
from gpuprov.envs.projects.toml import read_toml
from gpuprov.envs.projects.uv import ask_uv
from gpuprov.envs.projects.uv_tables import Uv
from gpuprov.envs.spec import EnvSpec
from gpuprov.site.envs import Env

_LOCAL = {"editable", "virtual", "directory"}


def read(env: Env, _platform: str) -> EnvSpec:
    locked, manifest = read_toml(env.file), env.file.with_name(NAME)
    flags = [f"--extra={extra}" for extra in env.extras]
    if env.groups is not None:
        flags += ["--no-default-groups", *(f"--group={group}" for group in env.groups)]
    export = ["export", "--frozen", "--format=pylock.toml", f"--python={sys.executable}", *flags]
    data = tomllib.loads(ask_uv(env.file, *export))
    if supported := locked.get("supported-markers"):
        data["environments"] = supported
    data = pylock.usable(data, env)
    from_indexes = {each["name"] for each in data["packages"] if "directory" not in each}
    direct = {
        each["name"]: f"{each['name']}[{','.join(each.get('extra', ()))}]".removesuffix("[]")
        for each in sorted(_direct_dependencies(locked), key=lambda each: "extra" in each)
        if each["name"] in from_indexes
    }
    # These are for build requirements, and for the search for other pins.
    settings = uv_settings(Pyproject.read(manifest)) if manifest.is_file() else Uv()
    project = Project(
        python=python_limits(env, {env.file: data.get("requires-python", "")}),
        uv=UvSettings(overrides=settings.override_dependencies),
        lock=ForeignLock("run `uv lock`", pylock=data),
        files=(manifest, manifest.with_name(UV_TOML), env.file.with_name(PYTHON_VERSION)),
    )
    return EnvSpec(
        pip=tuple(direct[name] for name in pylock.worth_naming(sorted(direct))),
        pip_options=tuple(settings.options(env.file.parent)),
        project=project,
    )


def _direct_dependencies(locked: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Of the local packages, with all their extras and groups. uv has checked the file's shape."""
    for package in locked.get("package", ()):
        if _LOCAL & package["source"].keys():
            yield from package.get("dependencies", ())
            for kind in ("optional-dependencies", "dev-dependencies"):
                for listed in package.get(kind, {}).values():
                    yield from listed
