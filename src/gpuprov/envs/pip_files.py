"""Finding wheels and sources: in the env's indexes, or in PyTorch's for builds that they lack."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from gpuprov.envs import source_trees
from gpuprov.envs.downloads import Artifact, file_name, local_path
from gpuprov.envs.lock import PinnedSource, PipPackage
from gpuprov.envs.request import EnvRequest
from gpuprov.envs.solve_conda import UnsolvableError
from gpuprov.envs.solve_pip import Entry, PipSolver
from gpuprov.errors import GpuprovError

Solution = TypeVar("Solution")


class PipFiles:
    """Where the files of a lock are. Nothing is contacted until one is needed."""

    def __init__(self, request: EnvRequest, python: str, options: Sequence[str] = ()) -> None:
        self.request = request
        self.solver = PipSolver(
            request.downloads, request.target, python, [*request.spec.pip_options, *options]
        )
        self.urls: dict[str, str] = {}
        self._named: list[PipPackage] = []

    def artifact(self, package: PipPackage) -> Artifact:
        self._named.append(package)
        return Artifact(package.file, package.sha256, lambda: self._origin(package), package.size)

    def source_artifact(self, source: PinnedSource) -> Artifact:
        if source.archive:
            return self.artifact(source.archive)
        key = source.commit or source_trees.folder_digest(self.tree(source))
        return Artifact(
            "source.tar.gz",
            key[:40],
            lambda: source_trees.pack(
                self.request.downloads, self.tree(source), key, whole=bool(source.commit)
            ),
        )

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
            self._look_up(package)
        url = self.request.with_secrets(package.url) if package.url else self.urls[package.file]
        return local_path(url) or url

    def _look_up(self, package: PipPackage) -> None:
        """Find this file's URL in the indexes, and in the same query all the others' URLs."""
        wanted = {
            p.name: p for p in (*self._named, package) if not p.url and p.file not in self.urls
        }
        pins = [f"{p.name}=={p.version}" for p in wanted.values()]

        def solve(*index: str) -> list[Entry]:
            solver = replace(self.solver, options=[*self.solver.options, *index])
            return solver.solve(pins, flags=["--no-deps"])

        variant = variant_in(p.version for p in self._named)
        for entry in try_indexes(self.request, [None, variant], solve):
            files = [*entry.get("wheels", []), *([entry["sdist"]] if "sdist" in entry else [])]
            self.urls |= {file_name(file["url"]): file["url"] for file in files}
        if package.file not in self.urls:
            raise GpuprovError(f"no index offers {package.file}, which the lock names")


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
    with suppress(*web.ERRORS), request.downloads.online(), web.get(url, timeout=20) as response:
        return response.ok or response.status_code in (403, 404)
    return False
