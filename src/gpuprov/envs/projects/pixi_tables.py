"""The tables of a pixi manifest. Source: pixi's reference of the manifest."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from gpuprov.envs.projects.toml import Table
from gpuprov.envs.projects.uv_tables import Source
from gpuprov.site.values import Line, Variable


def _short_for(key: str) -> BeforeValidator:
    """A value that stands for a table with this key alone."""
    return BeforeValidator(lambda given: given if isinstance(given, dict) else {key: given})


class CondaDependency(Table):
    version: Line = "*"
    build: Line | None = None
    build_number: Line | None = None
    channel: Line | None = None
    subdir: Line | None = None
    md5: Line | None = None
    sha256: Line | None = None
    path: str | None = None
    git: str | None = None
    url: str | None = None


class PypiDependency(Source):
    version: Line = "*"
    extras: tuple[Line, ...] = ()
    env_markers: Line = ""


class Channel(Table):
    channel: Line
    priority: int = 0


class Platform(Table):
    platform: str
    name: str | None = None


class _Place(Table):
    url: Line | None = None
    path: Line | None = None


class PypiOptions(Table):
    index_url: Line | None = None
    extra_index_urls: tuple[Annotated[_Place, _short_for("url")], ...] = ()
    find_links: tuple[_Place, ...] = ()
    index_strategy: Line | None = None
    prerelease_mode: Line | None = None
    no_build: bool | tuple[Line, ...] = False
    no_binary: bool | tuple[Line, ...] = False
    dependency_overrides: dict[str, Annotated[PypiDependency, _short_for("version")]] = {}


class Activation(Table):
    scripts: tuple[str, ...] = ()
    env: dict[Variable, Line] = {}


_Conda = dict[str, Annotated[CondaDependency, _short_for("version")]]
_Channels = tuple[Annotated[Channel, _short_for("channel")], ...]
_Platforms = tuple[Annotated[Platform, _short_for("platform")], ...]


class Target(Table):
    dependencies: _Conda = {}
    host_dependencies: _Conda = {}
    build_dependencies: _Conda = {}
    constraints: _Conda = {}
    pypi_dependencies: dict[str, Annotated[PypiDependency, _short_for("version")]] = {}
    activation: Activation = Activation()


class Feature(Target):
    channels: _Channels = ()
    platforms: _Platforms | None = None
    pypi_options: PypiOptions = PypiOptions()
    target: dict[str, Target] = {}


class Environment(Feature):
    """It may also have the tables of a feature."""

    features: tuple[str, ...] = ()
    no_default_feature: bool = False
    solve_group: str | None = None


class Workspace(Table):
    channels: _Channels
    platforms: _Platforms = ()
    pypi_options: PypiOptions = PypiOptions()
    channel_priority: str = "strict"
    solve_strategy: str = "highest"
    exclude_newer: Any = None


class Manifest(Feature):
    workspace: Workspace
    feature: dict[str, Feature] = {}
    environments: dict[str, Annotated[Environment, _short_for("features")]] = {}
