"""From a lock to what its binaries show."""

from collections.abc import Callable

from gpuprov.envs.downloads import Artifact
from gpuprov.envs.examination import Examination, lock_digest
from gpuprov.envs.lock import Lock
from gpuprov.envs.pip_files import PipFiles
from gpuprov.envs.pypi_names import pypi_name
from gpuprov.envs.reading import Reader
from gpuprov.envs.request import EnvRequest
from gpuprov.envs.source_trees import holds_gpu_sources
from gpuprov.errors import GpuprovError
from gpuprov.hardware.versions import series
from gpuprov.linking.link import link
from gpuprov.linking.prefix import Installed, Prefix
from gpuprov.progress import byte_progress


class Examiner:
    def __init__(self, request: EnvRequest, log: Callable[[str], None]) -> None:
        self.log: Callable[[str], None] = lambda message: log(f"{request.label}: {message}")
        self.reader = Reader(request.downloads)

    def examine(self, request: EnvRequest, lock: Lock) -> Examination | None:
        """None if any package cannot be downloaded or read, since the others may link to it."""
        files = PipFiles(request, lock.python)
        conda = {package.name: request.channels.artifact(package) for package in lock.conda}
        wheels = {package.name: files.artifact(package) for package in lock.pip}
        try:
            self._read([*conda.values(), *wheels.values()])
            sources = [s.name for s in lock.sources if holds_gpu_sources(files.tree(s))]
        except GpuprovError as error:
            self.log(f"its binaries were not read: {error}")
            return None
        # A wheel takes the place of conda's package of the same name.
        kept = {name: each for name, each in conda.items() if pypi_name(name) not in wheels}
        named = request.spec.names
        named += [name.removesuffix("-gpu") for name in named]
        packages = [
            Installed(name, self.reader.manifest(artifact), name in wheels, name in named)
            for name, artifact in (kept | wheels).items()
        ]
        linkage = link(Prefix(packages, series(lock.python)))
        return Examination(**dict(linkage), lock=lock_digest(lock), cuda_sources=sources)

    def keep_only(self, *locks: Lock) -> None:
        """Releases that were tried and not chosen take gigabytes each."""
        self.reader.discard_downloads({p.sha256 for lock in locks for p in lock.packages})

    def _read(self, artifacts: list[Artifact]) -> None:
        if unread := self.reader.unread(artifacts):
            size = sum(artifact.size for artifact in unread)
            self.log(f"reading {len(unread)} packages ({size >> 20} MiB)")
            with byte_progress("Reading", size) as advance:
                self.reader.read(unread, lambda artifact: advance(artifact.size))
