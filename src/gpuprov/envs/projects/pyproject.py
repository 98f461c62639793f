"""One pyproject.toml, as far as it can be known without running its build backend."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from packaging.dependency_groups import resolve_dependency_groups
from packaging.utils import canonicalize_name

from gpuprov.envs.projects.toml import Table, read_toml, table
from gpuprov.envs.projects.uv import ask_uv
from gpuprov.envs.projects.uv_tables import Uv
from gpuprov.envs.requirements import PipList
from gpuprov.errors import InputError
from gpuprov.site.values import Line, Many, Name

NAME = "pyproject.toml"


class _Project(Table):
    name: Name
    requires_python: Line = ""
    dependencies: tuple[str, ...] = ()
    optional_dependencies: dict[str, tuple[str, ...]] = {}
    dynamic: tuple[str, ...] = ()


class _FromFiles(Table):
    file: Many[str] = ()


class _Dynamic(Table):
    dependencies: _FromFiles = _FromFiles()
    optional_dependencies: dict[str, _FromFiles] = {}


class _Setuptools(Table):
    dynamic: _Dynamic = _Dynamic()


class _Tools(Table):
    uv: Uv = Uv()
    setuptools: _Setuptools = _Setuptools()


class _File(Table):
    project: _Project | None = None
    build_system: dict[str, Any] | None = None
    dependency_groups: dict[str, tuple[Any, ...]] = {}
    tool: _Tools = _Tools()


@dataclass
class Pyproject:
    path: Path
    data: _File
    includes: list[Path]
    """The requirements files that have been read for it."""

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(path, table(_File, read_toml(path), path), [])

    @property
    def name(self) -> str:
        return canonicalize_name(self.data.project.name) if self.data.project else ""

    @property
    def requires_python(self) -> str:
        return self.data.project.requires_python if self.data.project else ""

    @property
    def uv(self) -> Uv:
        return self.data.tool.uv

    @property
    def is_package(self) -> bool:
        """Whether `uv sync` installs the project itself."""
        has_backend = self.data.build_system is not None
        return bool(self.name) and (has_backend if self.uv.package is None else self.uv.package)

    @property
    def extras(self) -> list[str]:
        listed = self.data.project.optional_dependencies if self.data.project else {}
        return [*listed, *self.data.tool.setuptools.dynamic.optional_dependencies]

    @property
    def groups(self) -> list[str]:
        legacy = ["dev"] if self.uv.dev_dependencies else []
        return list(dict.fromkeys([*self.data.dependency_groups, *legacy]))

    @property
    def default_groups(self) -> list[str]:
        named = self.uv.default_groups
        if named is None:
            return ["dev"] if "dev" in self.groups else []
        return self.groups if named == ("all",) else list(named)

    def dependencies(self, extra: str | None = None) -> list[str]:
        """Its own, or an extra's alone."""
        project, dynamic = self.data.project, self.data.tool.setuptools.dynamic
        if project is None:
            return []
        if extra is None:
            if "dependencies" not in project.dynamic:
                return list(project.dependencies)
            return self._from_files(dynamic.dependencies, "dependencies")
        if "optional-dependencies" in project.dynamic:
            files = _by_name(dynamic.optional_dependencies).get(extra, _FromFiles())
            return self._from_files(files, "optional-dependencies")
        return list(_by_name(project.optional_dependencies).get(extra, ()))

    def group(self, name: str) -> list[str]:
        groups = self.data.dependency_groups
        legacy = self.uv.dev_dependencies if name == "dev" else ()
        try:
            listed = resolve_dependency_groups(groups, name) if name in _by_name(groups) else ()
        except ExceptionGroup as errors:
            causes = (str(error).splitlines()[0] for error in errors.exceptions)
            raise InputError(f"{self.path}: group {name}: {'; '.join(causes)}") from None
        return [*listed, *legacy]

    @cached_property
    def workspace(self) -> "Pyproject":
        """The root of its uv workspace, or else itself."""
        above = (folder / NAME for folder in self.path.parent.resolve().parents)
        parent = next((path for path in above if path.is_file()), None)
        if self.uv.workspace is not None or not self.name or not parent:
            return self
        root = (
            Pyproject.read(parent) if "tool.uv.workspace" in parent.read_text("latin-1") else None
        )
        return root if root and self.name in root.members else self

    @cached_property
    def members(self) -> dict[str, Path]:
        """The folders of the workspace that it is the root of."""
        folders = map(Path, ask_uv(self.path, "workspace", "list", "--paths").splitlines())
        return {Pyproject.read(folder / NAME).name: folder for folder in folders}

    def _from_files(
        self, source: _FromFiles, key: Literal["dependencies", "optional-dependencies"]
    ) -> list[str]:
        if not source.file:
            raise InputError(
                f"{self.path}: its {key} are dynamic, so only running its code would tell them. "
                "List them under [project], or name the project's uv.lock or requirements.txt."
            )
        lines = PipList()
        for name in source.file:
            lines.include(self.path.parent / name, str(self.path))
        self.includes += lines.files
        return lines.requirements


def _by_name(values: dict[str, Any]) -> dict[str, Any]:
    return {canonicalize_name(name): value for name, value in values.items()}
