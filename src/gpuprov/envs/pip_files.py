"""Finding wheels and sources: in the env's indexes, or in PyTorch's for builds that they lack."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from gpuprov.envs import source_trees
from gpuprov.envs.downloads import Artifact, file_name, local_path
from gpuprov.envs.lock import PinnedSource, PipPackage
from gpuprov.envs.project import Entry, files_of
from gpuprov.envs.request import EnvRequest
from gpuprov.envs.solve_conda import UnsolvableError
from gpuprov.envs.solve_pip import PipSolver
from gpuprov.errors import GpuprovError

Solution = TypeVar("Solution")


class PipFiles:
    """Where the files of a lock are. Nothing is contacted until one is needed."""

    def __init__(self, request: EnvRequest, python: str, options: Sequence[str] = ()) -> None:
        self.request = request
        self.solver = _solver(request, python, options)
        self._of_project = request.spec.project is not None
        self.urls: dict[str, str] = {}
        self._named: list[PipPackage] = []

    def artifact(self, package: PipPackage) -> Artifact:
        self._named.append(package)
        origin, trusted = partial(self._origin, package), self.request.downloads.trusted_hosts
        return Artifact(package.file, package.sha256, origin, package.size, trusted)

    def source_artifact(self, source: PinnedSource) -> Artifact:
        if source.archive:
            return self.artifact(source.archive)
        key = source.commit or source_trees.folder_digest(self.tree(source), self._of_project)
        return Artifact(
            "source.tar.gz",
            key[:40],
            lambda: source_trees.pack(
                self.request.downloads,
                self.tree(source),
                key,
                bool(source.commit),
                self._of_project,
            ),
        )

    def is_foreign(self, url: str) -> bool:
        return self._foreign_urls.get(file_name(url)) == url

    def holds_gpu_sources(self, source: PinnedSource) -> bool:
        return source_trees.holds_gpu_sources(self.tree(source), self._of_project)

    def tree(self, source: PinnedSource) -> Path:
        """The source on the controller: a folder or an archive."""
        downloads = self.request.downloads
        if source.git and source.commit:
            url = self.request.with_secrets(source.git)
            return source_trees.checkout(downloads, url, source.commit)
        if source.archive:
            return downloads.local_copy(self.artifact(source.archive))
        return self.request.site.path.parent / (source.path or "")

    def _origin(self, package: PipPackage) -> str | Path:
        if package.url and "://" not in package.url:
            return self.request.site.path.parent / package.url
        if not package.url and package.file not in self.urls:
            if package.file in self._foreign_urls:
                return self._foreign_origin(package)
            self._look_up(package, self._named)
        url = self.request.with_secrets(package.url) if package.url else self.urls[package.file]
        return local_path(url) or url

    @cached_property
    def _foreign_urls(self) -> dict[str, str]:
        lock = self.request.spec.foreign_lock
        packages = lock.pylock["packages"] if lock and lock.pylock else ()
        return {file_name(f["url"]): f["url"] for package in packages for f in files_of(package)}

    def _foreign_origin(self, package: PipPackage) -> str | Path:
        """The site's mirrors come first, since the lock's own hosts may be out of reach."""
        url, network = self._foreign_urls[package.file], self.request.site.network
        has_mirror = network.pytorch_mirror if variant_in([package.version]) else network.pip_index
        if has_mirror and not local_path(url):
            with suppress(GpuprovError):  # It may be from a private index.
                self._look_up(package, ())
        url = self.urls.get(package.file, url)
        return local_path(url) or url

    def _look_up(self, package: PipPackage, others: Sequence[PipPackage]) -> None:
        """Find this file's URL in the indexes, and in the same query all the others' URLs."""
        missing = [p for p in (*others, package) if not p.url and p.file not in self.urls]
        wanted = {p.name: p for p in missing if p is package or p.file not in self._foreign_urls}
        pins = [f"{p.name}=={p.version}" for p in wanted.values()]

        def solve(*index: str) -> list[Entry]:
            solver = replace(
                self.solver.without_overrides(), options=[*self.solver.options, *index]
            )
            return solver.solve(pins, flags=["--no-deps"])

        variant = variant_in(p.version for p in (*others, package))
        for entry in try_indexes(self.request, [None, variant], solve):
            self.urls |= {file_name(file["url"]): file["url"] for file in files_of(entry)}
        if package.file not in self.urls:
            raise GpuprovError(f"no index offers {package.file}, which the lock names")


def _solver(request: EnvRequest, python: str, more: Sequence[str]) -> PipSolver:
    """A project's files are not the admin's to edit, so the site's mirror is put into them."""
    spec, mirrored = request.spec, request.site.network.through_pytorch_mirror
    if not spec.project:
        return PipSolver(request.downloads, request.target, python, [*spec.pip_options, *more])
    indexes = tuple({**index, "url": mirrored(index["url"])} for index in spec.project.uv.indexes)
    options = [*map(mirrored, spec.pip_options), *more]
    settings = replace(spec.project.uv, indexes=indexes)
    return PipSolver(request.downloads, request.target, python, options, settings)


def variant_in(texts: Iterable[str]) -> str | None:
    """`cu126`, if one of these pins or versions is like `2.8.0+cu126`."""
    matches = (re.search(r"\d\+(cu\d+|rocm[\d.]*\d|cpu)\s*(;|$)", text) for text in texts)
    return next((match[1] for match in matches if match), None)


def try_indexes(
    request: EnvRequest, variants: Iterable[str | None], solve: Callable[..., Solution]
) -> Solution:
    """Call `solve` with the pip options for each variant, until one solves. None adds no index."""
    index = request.site.network.pytorch_url
    if any(option == "--no-index" or "/whl/" in option for option in request.spec.pip_options):
        index = None  # The env file says where torch comes from.
    choices = ((f"--extra-index-url={index}/{v}",) if index and v else () for v in variants)
    *first, last = dict.fromkeys(choices)
    for options in first:
        with suppress(UnsolvableError):
            return solve(*options)
    return solve(*last)


def index_answers(request: EnvRequest, variant: str) -> bool:
    """Whether PyTorch's index is reachable. It answers 403 or 404 for a variant that it lacks."""
    from gpuprov.envs import web

    url = f"{request.site.network.pytorch_url}/{variant}/torch/"
    trusted = request.downloads.trusted_hosts
    with suppress(*web.ERRORS), request.downloads.online(), web.get(url, 20, trusted) as response:
        return response.ok or response.status_code in (403, 404)
    return False
