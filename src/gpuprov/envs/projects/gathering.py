"""A project's requirements, with those of its local packages in place of the packages.

A solver would run a folder's build backend to learn them, so it is never shown a folder.
"""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_sdist_filename

from gpuprov.envs.downloads import local_path
from gpuprov.envs.markers import both, holds
from gpuprov.envs.project import Entry, Folder
from gpuprov.envs.projects.choices import is_project_itself
from gpuprov.envs.projects.pyproject import NAME, Pyproject
from gpuprov.envs.projects.uv_tables import Source, located
from gpuprov.envs.requirements import checked_requirement, parse_requirement
from gpuprov.errors import InputError
from gpuprov.site.envs import Env

_PATH = re.compile(r"(?P<path>.*?)(\[(?P<extras>[^\]]*)\])?\s*(;(?P<marker>.*))?")


@dataclass
class Gathered:
    env: Env
    platform: str
    pip: list[str] = field(default_factory=list)
    folders: list[Folder] = field(default_factory=list)
    """Each after those that it depends on."""
    archives: list[str] = field(default_factory=list)
    """The packages that are local source archives, which a solver must not build either."""
    sources: dict[str, list[Entry]] = field(default_factory=dict)
    indexes: dict[str, Entry] = field(default_factory=dict)
    projects: dict[Path, Pyproject] = field(default_factory=dict)
    _reading: list[tuple[Path, str | None]] = field(default_factory=list)

    @property
    def files(self) -> list[Path]:
        return [path for each in self.projects.values() for path in (each.path, *each.includes)]

    @property
    def pythons(self) -> dict[Path, str]:
        return {each.path: each.requires_python for each in self.projects.values()}

    def add_line(self, text: str, place: Path, outer: str = "") -> None:
        """A requirement, an absolute path or a URL. It counts only where `outer` holds."""
        if requirement := parse_requirement(text):
            marker = both(outer, str(requirement.marker or ""))
            url, extras = requirement.url or "", requirement.extras
            requirement.marker = None
            text = str(requirement)
        else:
            parts = _PATH.fullmatch(text)
            assert parts
            marker = both(outer, (parts["marker"] or "").strip())
            url, extras = parts["path"], set(re.findall(r"[\w.-]+", parts["extras"] or ""))
            text = text.partition(";")[0].strip()
        if self._holds(marker, place) is False:
            return
        path = local_path(url) or (Path(url) if url and "://" not in url else None)
        if path is None or (place.parent / path).is_file():
            self.pip.append(f"{text} ; {marker}" if marker else text)
            if path and path.suffix != ".whl":
                self.archives.append(
                    requirement.name if requirement else _archive_name(path, place)
                )
        else:
            self.add_folder(place.parent / path, extras, marker, place)

    def add_folder(
        self, path: Path, extras: Iterable[str], marker: str, place: Path, install: bool = True
    ) -> None:
        path = Path(os.path.normpath(path))
        if not path.is_dir():
            raise InputError(f"{place}: there is no file or folder {path}")
        project = self.read(path / NAME) if (path / NAME).is_file() else None
        if project and project.name:
            self.add_project(project, sorted(map(canonicalize_name, extras)), (), marker, install)
        elif self.env.install_project or not is_project_itself(self.env, path):
            cure = "Give it one, or build it through the env's `sources`."
            if is_project_itself(self.env, path):
                cure = "To leave it out, set `install_project: false` or pass --no-install-project."
            raise InputError(
                f"{place}: {path} has no [project] table in a pyproject.toml, so only running its "
                f"code would tell what it needs. {cure}"
            )

    def add_project(
        self,
        project: Pyproject,
        extras: Sequence[str],
        groups: Sequence[str],
        marker: str = "",
        install: bool = True,
    ) -> None:
        folder, active = project.path.parent, {*extras, *groups}
        for extra in (None, *extras):
            if (folder, extra) not in self._reading:
                self._reading.append((folder, extra))
                self.add_all(project.dependencies(extra), project, active, marker)
                self._reading.pop()
        for group in groups:
            self.add_all(project.group(group), project, active, marker)
        if install and (self.env.install_project or not is_project_itself(self.env, folder)):
            self.folders.append(Folder(project.name, folder, marker))

    def add_all(
        self, texts: Iterable[str], project: Pyproject, active: Collection[str], outer: str = ""
    ) -> None:
        """`active` are the project's extras and groups that are being installed."""
        for text in texts:
            requirement = checked_requirement(text, str(project.path))
            name = canonicalize_name(requirement.name)
            marker = both(outer, str(requirement.marker or ""))
            if self._holds(marker, project.path) is False:
                continue
            if name == project.name:  # as in `all = ["self[a,b]"]`
                extras = sorted(map(canonicalize_name, requirement.extras))
                self.add_project(project, extras, (), marker, install=False)
                continue
            owner = project if name in _sources(project) else project.workspace
            self.projects.setdefault(owner.path, owner)
            sources = [
                source
                for source in _sources(owner).get(name, ())
                if canonicalize_name(source.extra or source.group or "") in ("", *active)
                if self._holds(source.marker, owner.path) is not False
            ]
            replaced = [self._add_source(requirement, each, owner, marker) for each in sources]
            if not any(replaced):
                self.add_line(text, project.path, outer)

    def use_index(self, name: str, index: Entry, marker: str = "") -> None:
        """Take that package from this index alone."""
        known = self.indexes.setdefault(index["url"], {**index, "name": f"i{len(self.indexes)}"})
        self._pass_on(name, {"index": known["name"]}, marker)

    def read(self, path: Path) -> Pyproject:
        if path not in self.projects:
            self.projects[path] = Pyproject.read(path)
        return self.projects[path]

    def _add_source(
        self, requirement: Requirement, source: Source, owner: Pyproject, marker: str
    ) -> bool:
        """Whether it has taken the requirement's place."""
        name, home = canonicalize_name(requirement.name), owner.path.parent
        where = "" if self._holds(source.marker, owner.path) else source.marker
        path = home / source.path if source.path else None
        if source.workspace and not (path := owner.workspace.members.get(name)):
            raise InputError(f"{owner.path}: the workspace has no member {name}")
        if path and not path.is_file():
            install = source.package
            if source.workspace:
                install = self.read(path / NAME).uv.package is not False
            self.add_folder(path, requirement.extras, both(marker, where), owner.path, install)
            return True
        if source.index:
            indexes = (*owner.uv.index, *owner.workspace.uv.index)
            if not (index := next((i for i in indexes if i.name == source.index), None)):
                raise InputError(f'{owner.path}: no [[tool.uv.index]] is named "{source.index}"')
            self.use_index(name, {"url": located(index.url, home), "format": index.format}, where)
            return False
        if where:
            given = source.model_dump(exclude_defaults=True, exclude={"marker", "extra", "group"})
            self._pass_on(name, given | ({"path": str(path)} if path else {}), where)
            return False
        if not (url := Path(os.path.normpath(path)).as_uri() if path else source.direct_url):
            raise InputError(f"{owner.path}: the source of {name} has no index, git, url or path")
        extras = ",".join(sorted(requirement.extras))
        self.add_line(f"{name}[{extras}] @ {url}", owner.path, marker)
        return True

    def _pass_on(self, name: str, source: Entry, marker: str) -> None:
        source |= {"marker": marker} if marker else {}
        if source not in self.sources.setdefault(name, []):
            self.sources[name].append(source)

    def _holds(self, marker: str, place: Path) -> bool | None:
        try:
            return holds(marker, self.platform)
        except (ValueError, KeyError):
            raise InputError(f"{place}: {marker!r} is not an environment marker") from None


def _archive_name(path: Path, place: Path) -> str:
    try:
        return parse_sdist_filename(path.name)[0]
    except ValueError:
        raise InputError(
            f"{place}: name the package in {path}, as in NAME @ file://{path}"
        ) from None


def _sources(project: Pyproject) -> Mapping[str, Sequence[Source]]:
    return {canonicalize_name(name): each for name, each in project.uv.sources.items()}
