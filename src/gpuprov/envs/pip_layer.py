"""Pinning the wheels and sources of an env."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from packaging.utils import canonicalize_name

from gpuprov.envs import source_trees
from gpuprov.envs.downloads import file_name, local_path
from gpuprov.envs.foreign import locked_entries, verify, with_listed_hashes
from gpuprov.envs.from_conda import FromConda
from gpuprov.envs.lock import Lock, PinnedSource, PipPackage
from gpuprov.envs.markers import holds
from gpuprov.envs.pip_files import PipFiles
from gpuprov.envs.project import Entry, Project
from gpuprov.envs.request import Limits
from gpuprov.envs.requirements import parse_requirement
from gpuprov.envs.solve_conda import UnsolvableError
from gpuprov.errors import redact
from gpuprov.site.envs import Source

Pin = TypeVar("Pin", PipPackage, PinnedSource)
Pins = tuple[list[PipPackage], list[PinnedSource]]


class PipLayer:
    """Solves the pip lists and pins the sources. Earlier pins stay, except those in `update`."""

    def __init__(
        self, files: PipFiles, earlier: Lock | None, update: Collection[str], limits: Limits
    ) -> None:
        self.request = files.request
        self.files = files
        self.limits = limits
        self.solver = self.files.solver
        self.project = self.request.spec.project or Project()
        self.built_elsewhere = [*self.request.env.from_module, *self.request.sources]
        self.update = set(map(canonicalize_name, update))
        self.earlier_wheels = self._kept(earlier.pip if earlier else ())
        self.earlier_sources = {s.name: s for s in self._kept(earlier.sources if earlier else ())}

    def pin(self, conda: FromConda, entries: Sequence[Entry]) -> Pins:
        pins = [self._pin_entry(entry) for entry in entries]
        pins += [self._pin_source(*named) for named in self.request.sources.items()]
        wheels = [pin for pin in pins if isinstance(pin, PipPackage)]
        installed = conda.versions | {wheel.name: wheel.version for wheel in wheels}
        sources = [
            self._with_build_tools(p, installed) for p in pins if isinstance(p, PinnedSource)
        ]
        return wheels, sources

    def entries(self, conda: FromConda) -> list[Entry]:
        platform = self.request.target.platform or "linux-64"
        if self.project.lock:
            entries = locked_entries(self.project.lock, self.solver)
            entries.sort(key=lambda entry: "directory" in entry)  # They may need the rest to build.
        else:
            solved, downloads = self._newest_entries(conda), self.request.downloads
            entries = [with_listed_hashes(entry, self.project, downloads) for entry in solved]
            folders = (
                f for f in self.project.folders if holds(f.marker, platform, self.solver.python)
            )
            paths = {folder.name: str(folder.path) for folder in folders}
            entries += [{"name": name, "directory": {"path": path}} for name, path in paths.items()]
        elsewhere = set(map(canonicalize_name, self.built_elsewhere))
        return [entry for entry in entries if entry["name"] not in elsewhere]

    def _newest_entries(self, conda: FromConda) -> list[Entry]:
        """pip may replace conda's own dependencies, such as setuptools, to allow newer wheels."""
        fixed = {name: v for name, v in conda.versions.items() if name not in conda.incidental}
        ranges = [f"{name}{versions}" for name, versions in conda.incidental.items() if versions]
        preferred = [f"{name}=={conda.versions[name]}" for name in conda.incidental]
        try:
            entries = self._entries(fixed, ranges, preferred)
        except UnsolvableError as error:
            # The index may lack what conda has.
            if not any(name in str(error) for name in conda.incidental):
                raise
            return self._entries(conda.versions)
        return [e for e in entries if e.get("version", "") != conda.versions.get(e["name"])]

    def _entries(
        self, provided: dict[str, str], ranges: Sequence[str] = (), preferred: Sequence[str] = ()
    ) -> list[Entry]:
        spec = self.request.spec
        archives = [source.archive for source in self.earlier_sources.values() if source.archive]
        kept = [f"{p.name}=={p.version}" for p in (*self.earlier_wheels, *archives) if not p.url]
        return self.solver.solve(
            [self._at_earlier_commit(requirement) for requirement in spec.pip],
            provided=_not_overridden(provided, spec.pip),
            excluded=[*self.built_elsewhere, *(folder.name for folder in self.project.folders)],
            constraints=[*spec.pip_constraints, *self.limits.pip, *ranges],
            keep=[*kept, *preferred],
            flags=[f"--only-binary={name}" for name in self.limits.only_binary],
        )

    def _kept(self, pins: Sequence[Pin]) -> list[Pin]:
        return [pin for pin in pins if canonicalize_name(pin.name) not in self.update]

    def _at_earlier_commit(self, requirement: str) -> str:
        for source in self.earlier_sources.values():
            url, _, fragment = redact(requirement).rpartition("git+")[2].partition("#")
            if source.git and url == source.git + (f"@{source.ref}" if source.ref else ""):
                pinned = f"git+{self.request.with_secrets(source.git)}@{source.commit}"
                return f"{source.name} @ {pinned}" + (f"#{fragment}" if fragment else "")
        return requirement

    def _pin_entry(self, entry: Entry) -> PipPackage | PinnedSource:
        name = entry["name"]
        if vcs := entry.get("vcs"):
            ref, earlier = vcs.get("requested-revision"), self.earlier_sources.get(name)
            return PinnedSource(
                name=name,
                git=redact(vcs["url"]),
                ref=earlier.ref if earlier and earlier.commit == ref else ref,
                commit=vcs["commit-id"],
                subdirectory=vcs.get("subdirectory"),
            )
        if directory := entry.get("directory"):
            path = self.request.relative(Path(directory["path"]))
            return PinnedSource(name=name, path=path, subdirectory=directory.get("subdirectory"))
        package = self._package(entry)
        if package.file.endswith(".whl"):
            return package
        subdirectory = entry.get("archive", {}).get("subdirectory")
        return PinnedSource(name=name, archive=package, subdirectory=subdirectory)

    def _package(self, entry: Entry) -> PipPackage:
        file = self.solver.best_file(entry)
        if not self.files.is_foreign(file["url"]):
            self.files.urls[file_name(file["url"])] = file["url"]
        package = self._file(
            entry["name"], file["url"], file.get("hashes", {}), entry.get("version")
        )
        url = package.url if "archive" in entry else None
        return package.model_copy(update={"url": url, "size": file.get("size", 0)})

    def _file(
        self, name: str, url: str, hashes: Mapping[str, str | None], version: str | None = None
    ) -> PipPackage:
        file, path = file_name(url), local_path(url)
        if not (sha256 := hashes.get("sha256")):
            copy = self.request.downloads.download(url, file)
            verify(copy, url, hashes)
            sha256 = copy.parent.name
        version = version or (file.split("-")[1] if file.endswith(".whl") else "0")
        origin = self.request.relative(path) if path else redact(url)
        return PipPackage(name=name, version=version, file=file, sha256=sha256, url=origin)

    def _pin_source(self, name: str, source: Source) -> PipPackage | PinnedSource:
        earlier = self.earlier_sources.get(name, PinnedSource(name=name))
        pin = PinnedSource(name=name, subdirectory=source.subdirectory)
        if source.git:
            git = redact(source.git)
            commit = earlier.commit if (earlier.git, earlier.ref) == (git, source.ref) else None
            commit = commit or source_trees.resolve_ref(
                self.request.downloads, source.git, source.ref
            )
            return pin.model_copy(update={"git": git, "ref": source.ref, "commit": commit})
        if source.path:
            return pin.model_copy(update={"path": self.request.relative(source.path)})
        if source.sdist:
            return pin.model_copy(update={"archive": self._sdist(name, source.sdist)})
        url = source.archive or source.wheel or ""
        known = {p.url: p.sha256 for p in (*self.earlier_wheels, earlier.archive) if p}
        package = self._file(name, url, {"sha256": source.sha256 or known.get(redact(url))})
        return package if source.wheel else pin.model_copy(update={"archive": package})

    def _sdist(self, name: str, version: str) -> PipPackage:
        [entry] = self.solver.solve([f"{name}=={version}"], flags=["--no-deps"])
        if "sdist" not in entry:
            raise UnsolvableError(f"the pip index has no source archive of {name} {version}")
        return self._package(entry | {"wheels": []})

    def _with_build_tools(self, source: PinnedSource, installed: dict[str, str]) -> PinnedSource:
        """Builds run offline, so pin the build requirements that the env itself lacks."""
        requires = source_trees.build_requirements(self.files.tree(source), source.subdirectory)
        if declared := self.request.sources.get(source.name):
            requires = [*requires, *declared.requires]
        earlier = self.earlier_sources.get(source.name)
        entries = self.solver.without_overrides().solve(
            requires,
            provided=_not_overridden(installed, requires),
            excluded=self.built_elsewhere,
            keep=[f"{p.name}=={p.version}" for p in (earlier.build_requires if earlier else ())],
            flags=["--only-binary=:all:"],
        )
        return source.model_copy(update={"build_requires": tuple(map(self._package, entries))})


def _not_overridden(installed: dict[str, str], requirements: Sequence[str]) -> dict[str, str]:
    """As with pip, a requirement that an installed package does not meet replaces it."""
    remaining = dict(installed)
    for requirement in filter(None, map(parse_requirement, requirements)):
        name = canonicalize_name(requirement.name)
        meets = name in installed and requirement.specifier.contains(installed[name], True)
        if requirement.url or requirement.extras or not meets:
            remaining.pop(name, None)
    return remaining
