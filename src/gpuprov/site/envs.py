"""Environments, and what goes into them beyond their environment file."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from gpuprov.site.values import (
    Line,
    LocalPath,
    Many,
    Model,
    Name,
    NodePath,
    Sha256,
    Url,
    Variable,
    Word,
    shaped,
)

Waivers = dict[Literal["compatibility", "gpu-code", "computation"], Line]
"""Checks to skip, each with the reason. They are reported as unchecked."""

InnerPath = Annotated[
    str, shaped(r"(?!/)(?!(.*/)?\.\.(/|$))[^\n\0]+", "a path inside the source tree")
]
Import = Annotated[str, shaped(r"[A-Za-z_][\w.]*", "the name of a Python module")]
GitUrl = Annotated[str, shaped(r"[\w/]\S*", "a git URL")]
Release = Annotated[str, shaped(r"\d[\w.!+]*", "a version, such as 4.1.1")]
PythonVersion = Annotated[str, shaped(r"3\.\d+(\.\d+)?", "a Python version, such as 3.12")]

ModuleBuild = Annotated[
    str,
    shaped(
        r"\S*( +((sm|compute)_\d{2,3}[af]?|(gfx|amdgcn)[\w:+-]+))*",
        'a version and any targets, such as "2.1.2+cu121 sm_70 sm_80"',
    ),
]


class Source(Model):
    """A Python package that is compiled on each architecture, or a ready wheel."""

    git: GitUrl | None = None
    ref: Word | None = None
    archive: Url | None = None
    wheel: Url | None = None
    sha256: Sha256 | None = None
    path: LocalPath | None = None
    sdist: Release | None = None
    """The version whose source archive is taken from the pip index."""
    subdirectory: InnerPath | None = None
    enabled: bool = True
    gpu: bool = False
    requires: Many[Line] = ()
    """Build requirements beyond those in its pyproject.toml."""
    modules: Many[Word] = ()
    variables: dict[Variable, Line] = {}
    settings: dict[Line, Many[Line]] = {}
    """Config settings for the build backend."""
    files: dict[InnerPath, str] = {}
    """Written into the source tree before the build."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if sum(map(bool, (self.git, self.archive, self.wheel, self.path, self.sdist))) != 1:
            raise ValueError("a source has exactly one of: git, archive, wheel, path, sdist")
        if self.ref and not self.git:
            raise ValueError('"ref" goes with "git"')
        if self.sha256 and not (self.archive or self.wheel):
            raise ValueError('"sha256" goes with "archive" or "wheel"')
        return self


class EnvSettings(Model):
    """What may vary between architectures."""

    file: LocalPath | None = None
    python: PythonVersion | None = None
    extras: Many[Name] = ()
    groups: Many[Name] | None = None
    """Dependency groups. By default, those that the project's own tool installs."""
    environment: Name | None = None
    """One of a pixi workspace's."""
    platform: Name | None = None
    """One of a pixi workspace's, where it has several for the nodes' kind of CPU."""
    install_project: bool = True
    """`false` leaves out the package in the env file's own folder, but not its dependencies."""
    profile: Name | None = None
    from_module: Many[Name] = ()
    """Python packages that come from the profile's modules, never from an index."""
    module_builds: dict[Name, ModuleBuild] = {}
    """The builds of those packages, such as `torch: 2.1.2+cu121`, until they are inspected."""
    links: Many[NodePath] = ()
    sources: dict[Name, Source] = {}
    imports: Many[Import] = ()
    checks: Many[Line] = ()
    """Shell commands that must succeed in the env before it is published."""
    waive: Waivers = {}
    publish: Literal["auto", "manual"] = "auto"
    """With `manual` a build becomes the candidate, which `gpuprov env promote` publishes."""


class Env(EnvSettings):
    file: LocalPath
    only: Many[Name] = ()
    arch: dict[Name, EnvSettings] = {}

    def on(self, arch: str) -> Self:
        """This env with one architecture's keys in place of the general ones."""
        changes = self.arch.get(arch, EnvSettings())
        update = {key: getattr(changes, key) for key in changes.model_fields_set}
        return self.model_copy(update={**update, "arch": {}, "only": ()})
