"""Pinning exactly the files of another tool's lock."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

from packaging.pylock import Pylock, PylockSelectError

from gpuprov.envs.channels import split_url
from gpuprov.envs.downloads import Downloads, file_name
from gpuprov.envs.lock import CondaPackage
from gpuprov.envs.markers import node_environment
from gpuprov.envs.project import CondaFile, Entry, ForeignLock, Project, files_of
from gpuprov.envs.request import EnvRequest
from gpuprov.envs.solve_conda import CondaSolver, UnsolvableError
from gpuprov.envs.solve_pip import PipSolver
from gpuprov.errors import GpuprovError, redact


def locked_entries(lock: ForeignLock, solver: PipSolver) -> list[Entry]:
    """Those for the solver's Python and hardware."""
    if not lock.pylock:
        return []
    pylock = Pylock.from_dict(lock.pylock)
    entries = dict(zip(map(id, pylock.packages), lock.pylock["packages"], strict=True))
    environment = node_environment(solver.target.platform or "linux-64", solver.python)
    try:
        selected = pylock.select(
            environment=cast(Any, environment),
            tags=solver.tags(),
            extras=lock.extras,
            dependency_groups=lock.groups,
        )
        return [entries[id(package)] for package, _ in selected]
    except PylockSelectError as error:
        for index, entry in enumerate(lock.pylock["packages"]):
            if str(error).startswith("No wheel") and f"packages[{index}]" in str(error):
                raise UnsolvableError(
                    f"{entry['name']} {entry.get('version', '')} is locked with no source, and no "
                    f"wheel for this Python, CPU and glibc. Move that pin, and {lock.relock}."
                ) from None
        raise UnsolvableError(str(error)) from None


def with_listed_hashes(entry: Entry, project: Project, downloads: Downloads) -> Entry:
    """Only the files that a requirements file's `--hash` options allow."""
    if not (listed := project.hashes.get(entry["name"])):
        return entry

    def allowed(file: Entry) -> bool:
        return any(f"{name}:{value}" in listed for name, value in file["hashes"].items())

    def hashed(file: Entry) -> Entry:
        """Not every index gives hashes."""
        if file.get("hashes", {}).keys() & (algorithms := {h.partition(":")[0] for h in listed}):
            return file
        path = downloads.download(file["url"], file_name(file["url"]))
        return file | {"hashes": _hashes(path, {"sha256", *algorithms})}

    kept = {key: value for key, value in entry.items() if key not in ("sdist", "archive")}
    kept["wheels"] = list(filter(allowed, map(hashed, entry.get("wheels", []))))
    for kind in entry.keys() & {"sdist", "archive"}:
        kept |= {kind: file} if allowed(file := hashed(entry[kind])) else {}
    if not files_of(kept):
        raise UnsolvableError(
            f"no file of {entry['name']} {entry.get('version', '')} for this Python and hardware "
            "has a hash that the requirements list"
        )
    return kept


def locked_conda(request: EnvRequest, files: Sequence[CondaFile]) -> tuple[CondaPackage, ...]:
    return tuple(sorted(_conda_packages(request, files), key=lambda package: package.name))


def _conda_packages(request: EnvRequest, files: Sequence[CondaFile]) -> Iterator[CondaPackage]:
    urls = {file: parts for file in files if (parts := split_url(file.url))}
    unhashed = [parts["name"] for file, parts in urls.items() if not file.sha256]
    solver = CondaSolver(request.downloads, request.channels, request.target)
    listed = {record.url: record for record in solver.records(unhashed)} if unhashed else {}
    for file, parts in urls.items():
        sha256, size, channel = file.sha256, file.size, redact(parts["channel"])
        url = f"{request.channels.url(channel)}/{parts['subdir']}/{parts['file']}"
        record = listed.get(url)
        if not sha256 and record and record.sha256 and record.md5:
            _compare(url, "md5", record.md5.hex(), file.md5)
            sha256, size = record.sha256.hex(), record.size or 0
        elif not sha256:  # Channels unlist broken builds, but still serve them.
            path = request.downloads.download(url, parts["file"])
            verify(path, url, {"md5": file.md5})
            sha256, size = path.parent.name, path.stat().st_size
        yield CondaPackage(**parts | {"channel": channel}, sha256=sha256, size=size)


def verify(path: Path, url: str, hashes: Mapping[str, str | None]) -> None:
    for algorithm, actual in _hashes(path, [name for name in hashes if hashes[name]]).items():
        _compare(url, algorithm, actual, hashes[algorithm])


def _hashes(path: Path, algorithms: Iterable[str]) -> dict[str, str]:
    hashes = {}
    for algorithm in hashlib.algorithms_guaranteed & set(algorithms):
        with path.open("rb") as file:
            hashes[algorithm] = hashlib.file_digest(file, algorithm).hexdigest()
    return hashes


def _compare(url: str, algorithm: str, actual: str, expected: str | None) -> None:
    if expected and actual != expected.lower():
        raise GpuprovError(f"{url} has the {algorithm} {actual}, not {expected}. It was not used.")
