"""An ordinary environment.yml, read for one platform."""

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from rattler import MatchSpec
from rattler.exceptions import InvalidMatchSpecError

from gpuprov.envs.project import ForeignLock, Project
from gpuprov.envs.requirements import PipList, requirement_name
from gpuprov.errors import InputError, did_you_mean
from gpuprov.site.conda import without_nodefaults
from gpuprov.site.validation import validated
from gpuprov.site.values import Line, Many, Model, Variable
from gpuprov.site.yamlfile import Document, parse_yaml, read_text

# Platform selectors, as in `# [linux]` and `sel(linux):`.
_SELECTED_LINE = re.compile(r"\s*-[^#]+#\s*\[([\w\s()]+)\]\s*")
_TRUE_ON = {
    "linux-64": {"linux64", "x86", "x86_64"},
    "linux-aarch64": {"aarch64"},
    "linux-ppc64le": {"ppc64le"},
}
_SYSTEMS = {"linux", "unix", "osx", "osx64", "arm64", "win", "win32", "win64"}
_SELECTORS = _SYSTEMS.union(*_TRUE_ON.values())


@dataclass(frozen=True)
class EnvSpec:
    channels: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()
    pip: tuple[str, ...] = ()
    pip_options: tuple[str, ...] = ()
    pip_constraints: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    project: Project | None = None
    """None for an environment.yml."""

    @property
    def foreign_lock(self) -> ForeignLock | None:
        """With one, `conda` and `pip` only name the packages that were asked for."""
        return self.project.lock if self.project else None

    @property
    def notes(self) -> tuple[str, ...]:
        return self.project.notes if self.project else ()

    @property
    def names(self) -> list[str]:
        """The packages that the file asks for by name."""
        wheels = filter(None, map(requirement_name, self.pip))
        return [*map(conda_name, self.conda), *map(canonicalize_name, wheels)]


class _File(Model):
    channels: Many[Line] = ()
    dependencies: tuple[Any, ...]
    variables: dict[Variable, Line] = {}  # noqa: RUF012


def match_spec(text: str) -> MatchSpec:
    return MatchSpec(text, strict=False)


def conda_name(text: str) -> str:
    name = match_spec(text).name
    return str(getattr(name, "normalized", name))


def read_env_file(path: Path, platform: str = "linux-64") -> EnvSpec:
    """Raises InputError, with every problem found, if the file is wrong."""
    document = parse_yaml(path, _without_unselected(read_text(path), platform))
    file = validated(_File, _known_keys(document), document.place)
    conda: list[str] = []
    pip = PipList()
    problems = []
    for index, entry in enumerate(file.dependencies):
        at = ("dependencies", index)
        lines = entry["pip"] or [] if isinstance(entry, dict) and set(entry) == {"pip"} else None
        try:
            if isinstance(lines, list) and all(isinstance(line, str | None) for line in lines):
                for number, line in enumerate(lines):
                    pip.add(line or "", path.parent, document.place((*at, "pip", number)))
            else:
                conda.extend(_conda_specs(entry, platform, document.place(at)))
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError(*problems)
    return EnvSpec(
        channels=without_nodefaults(file.channels),
        conda=tuple(conda),
        pip=tuple(dict.fromkeys(pip.requirements)),
        pip_options=tuple(pip.options),
        pip_constraints=tuple(pip.constraints),
        variables=file.variables,
    )


def _known_keys(document: Document) -> Any:
    """Other tools add keys of their own, so only a likely typo is an error."""
    if not isinstance(document.data, dict):
        return document.data
    if "pip" in document.data:
        raise InputError(f'{document.place(("pip",))}: "pip" belongs in dependencies, as "- pip:"')
    for key in document.data.keys() - _File.model_fields.keys():
        if hint := did_you_mean(key, _File.model_fields.keys() - document.data.keys()):
            raise InputError(f'{document.place((key,))}: unknown key "{key}".{hint}')
    return {key: value for key, value in document.data.items() if key in _File.model_fields}


def _conda_specs(entry: Any, platform: str, place: str) -> list[str]:
    if entry is None:
        return []
    try:
        if isinstance(entry, dict) and len(entry) == 1:
            [(key, value)] = entry.items()
            if selector := re.fullmatch(r"sel\((.*)\)", key):
                is_selected = _selects(selector[1], platform)
                return _conda_specs(value, platform, place) if is_selected else []
        if not isinstance(entry, str):
            raise ValueError('expected a package, or "pip:" with a list of text under it')
        match_spec(entry.strip())
    except InvalidMatchSpecError as error:
        raise InputError(f"{place}: {entry!r} is not a conda package spec: {error}") from None
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
    return [entry.strip()]


def _selects(expression: str, platform: str) -> bool:
    """Raises ValueError where the expression is no selector."""
    true_names = {"linux", "unix", *_TRUE_ON[platform]}

    def value(node: ast.expr) -> bool:
        match node:
            case ast.Name(id=name) if name in _SELECTORS:
                return name in true_names
            case ast.UnaryOp(op=ast.Not()):
                return not value(node.operand)
            case ast.BoolOp():
                values = [value(operand) for operand in node.values]
                return all(values) if isinstance(node.op, ast.And) else any(values)
        raise ValueError(f"unknown selector {expression!r}")

    try:
        return value(ast.parse(expression.strip(), mode="eval").body)
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"unknown selector {expression!r}") from None


def _without_unselected(text: str, platform: str) -> str:
    """Blanks the list items that are for other platforms, so that line numbers hold."""

    def keep(line: str) -> bool:
        match = _SELECTED_LINE.fullmatch(line)
        try:
            return not match or _selects(match[1], platform)
        except ValueError:
            return True  # an ordinary comment in brackets

    return "\n".join(line if keep(line) else "" for line in text.split("\n"))
