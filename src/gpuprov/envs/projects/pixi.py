"""pixi.toml, and a pyproject.toml with `[tool.pixi]`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from rattler.exceptions import InvalidMatchSpecError

from gpuprov.envs.projects.choices import chosen_platform
from gpuprov.envs.projects.gathering import Gathered
from gpuprov.envs.projects.pip_projects import gathered_spec, lock_beside
from gpuprov.envs.projects.pixi_environment import PixiEnvironment, pixi_tool
from gpuprov.envs.projects.pixi_tables import CondaDependency, PypiDependency
from gpuprov.envs.projects.uv_tables import Uv, located
from gpuprov.envs.requirements import checked_requirement
from gpuprov.envs.spec import EnvSpec, match_spec
from gpuprov.errors import InputError
from gpuprov.site.conda import without_nodefaults
from gpuprov.site.envs import Env

CONDA_TABLES = ("dependencies", "host_dependencies", "build_dependencies")


def is_manifest(path: Path, data: dict[str, Any]) -> bool:
    return path.name.startswith("pixi") or "workspace" in data or pixi_tool(data) is not None


def read(env: Env, platform: str) -> EnvSpec:
    pixi = PixiEnvironment.read(env.file, env.environment, platform)
    platform_name, on_platforms = chosen_platform(env, platform, pixi.platforms)
    pixi = replace(pixi, platform_name=platform_name)
    conda = [_conda_spec(pixi, *each) for key in CONDA_TABLES for each in pixi.merged(key)]
    gathered = Gathered(env, platform)
    for name, dependency in pixi.merged("pypi_dependencies"):
        gathered.add_line(_requirement(env.file, name, dependency), env.file)
        if dependency.index:
            gathered.use_index(canonicalize_name(name), {"url": dependency.index})
    if project := pixi.pyproject:
        texts = [] if pixi.definition.no_default_feature else project.dependencies()
        for feature in sorted(pixi.python_features):
            texts += [*project.dependencies(feature), *project.group(feature)]
        gathered.add_all(texts, project, ())
        if project.requires_python and not any(text.startswith("python ") for text in conda):
            version = project.requires_python
            conda.append(_conda_spec(pixi, "python", CondaDependency(version=version)))
    variables, notes = pixi.activation()
    notes += [*on_platforms, *_differences(pixi), *lock_beside(env.file.with_name("pixi.lock"))]
    spec = gathered_spec(gathered, pypi_settings(pixi), env.file.parent, [], notes)
    assert spec.project
    constraints = tuple(_conda_spec(pixi, *each) for each in pixi.merged("constraints"))
    return replace(
        spec,
        channels=without_nodefaults(pixi.channels),
        conda=tuple(dict.fromkeys(conda)),
        variables=variables,
        project=replace(spec.project, python=None, conda_constraints=constraints),
    )


def pypi_settings(pixi: PixiEnvironment) -> Uv:
    given = [*(each.pypi_options for each in pixi.features), pixi.manifest.workspace.pypi_options]

    def first(key: str) -> Any:
        return next(filter(None, (getattr(each, key) for each in given)), None)

    def places(key: str) -> tuple[str, ...]:
        listed = (place for each in given for place in getattr(each, key))
        return tuple(located(place.url or place.path or "", pixi.path.parent) for place in listed)

    def packages(key: str) -> tuple[str, ...]:
        values = (getattr(each, key) or () for each in given)
        return tuple(name for value in values for name in ([":all:"] if value is True else value))

    overrides = {n: d for each in reversed(given) for n, d in each.dependency_overrides.items()}
    return Uv().model_copy(
        update={
            "index_url": first("index_url"),
            "index_strategy": first("index_strategy") or "first-index",
            "prerelease": first("prerelease_mode"),
            "extra_index_url": places("extra_index_urls"),
            "find_links": places("find_links"),
            "no_build_package": packages("no_build"),
            "no_binary_package": packages("no_binary"),
            "override_dependencies": tuple(_requirement(pixi.path, *o) for o in overrides.items()),
        }
    )


def _conda_spec(pixi: PixiEnvironment, name: str, dependency: CondaDependency) -> str:
    if dependency.path or dependency.git or dependency.url:
        raise InputError(
            f"{pixi.path}: {name} is a conda package from a path or a URL. "
            "gpuprov takes conda packages only from channels."
        )
    text = " ".join(filter(None, [name, dependency.version.replace(" ", ""), dependency.build]))
    keys = dependency.model_dump(include={"build_number", "subdir", "md5", "sha256"})
    if brackets := ",".join(f'{key}="{value}"' for key, value in keys.items() if value):
        text += f"[{brackets}]"
    text = f"{dependency.channel}::{text}" if dependency.channel else text
    try:
        match_spec(text)
    except InvalidMatchSpecError as error:
        raise InputError(f"{pixi.path}: {text!r} is not a conda package spec: {error}") from None
    return text


def _requirement(path: Path, name: str, dependency: PypiDependency) -> str:
    text = name + (f"[{','.join(dependency.extras)}]" if dependency.extras else "")
    url = (path.parent / dependency.path).as_uri() if dependency.path else dependency.direct_url
    text += f" @ {url}" if url else "" if dependency.version == "*" else dependency.version
    text += f" ; {dependency.env_markers}" if dependency.env_markers else ""
    return str(checked_requirement(text, str(path)))


def _differences(pixi: PixiEnvironment) -> Iterator[str]:
    workspace = pixi.manifest.workspace
    ignored = {
        "solve-group": pixi.definition.solve_group,
        "exclude-newer": workspace.exclude_newer,
        "channel-priority": workspace.channel_priority != "strict",
        "solve-strategy": workspace.solve_strategy != "highest",
    }
    for key in filter(ignored.get, ignored):
        yield f"{pixi.path}: {key} is ignored, so pixi may choose other versions."
