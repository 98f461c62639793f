"""From a lock to what its binaries show. The controller reads each package once."""

import shutil
import zlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from gpuprov.envs.downloads import Artifact
from gpuprov.envs.examination import Examination, lock_digest
from gpuprov.envs.from_conda import pypi_name
from gpuprov.envs.lock import Lock
from gpuprov.envs.pip_files import PipFiles
from gpuprov.envs.request import EnvRequest
from gpuprov.errors import GpuprovError
from gpuprov.hardware.versions import series
from gpuprov.linking import manifest
from gpuprov.linking.link import link
from gpuprov.linking.manifest import Manifest
from gpuprov.linking.prefix import Installed, Prefix
from gpuprov.linking.readers import Readers
from gpuprov.progress import progress

# A few packages that are smaller are read in less time than Python takes to start.
_MANY = 8
_WORTH_A_PROCESS = 8 << 20


class Examiner:
    def __init__(self, request: EnvRequest, log: Callable[[str], None]) -> None:
        self.log: Callable[[str], None] = lambda message: log(f"{request.label}: {message}")
        self.downloads = request.downloads
        self.downloaded: list[Artifact] = []

    def examine(self, request: EnvRequest, lock: Lock) -> Examination | None:
        """None if any package cannot be downloaded or read, since the others may link to it."""
        files = PipFiles(request, lock.python)
        conda = {package.name: request.channels.artifact(package) for package in lock.conda}
        wheels = {package.name: files.artifact(package) for package in lock.pip}
        try:
            self._read_new([*conda.values(), *wheels.values()])
            sources = [s.name for s in lock.sources if files.holds_gpu_sources(s)]
        except GpuprovError as error:
            self.log(f"its binaries were not read: {error}")
            return None
        # A wheel takes the place of conda's package of the same name.
        kept = {name: each for name, each in conda.items() if pypi_name(name) not in wheels}
        named = request.spec.names
        named += [name.removesuffix("-gpu") for name in named]
        packages = [
            Installed(name, self._manifest(artifact), name in wheels, name in named)
            for name, artifact in (kept | wheels).items()
        ]
        linkage = link(Prefix(packages, series(lock.python)))
        return Examination(**dict(linkage), lock=lock_digest(lock), cuda_sources=sources)

    def keep_only(self, *locks: Lock) -> None:
        """Releases that were tried and not chosen take gigabytes each. Their manifests stay."""
        kept = {package.sha256 for lock in locks for package in lock.packages}
        for artifact in self.downloaded:
            if artifact.key not in kept and (path := self.downloads.cached(artifact)):
                shutil.rmtree(path.parent)

    def _manifest(self, artifact: Artifact) -> Manifest:
        try:
            return Manifest.load(self._manifest_path(artifact))
        except (OSError, EOFError, ValueError, zlib.error):  # the cache was damaged
            self._read_all([artifact])
            return Manifest.load(self._manifest_path(artifact))

    def _read_new(self, artifacts: list[Artifact]) -> None:
        if unread := [each for each in artifacts if not self._manifest_path(each).exists()]:
            size = sum(artifact.size for artifact in unread)
            self.log(f"reading {len(unread)} packages ({size >> 20} MiB)")
            self._read_all(unread)

    def _read_all(self, artifacts: list[Artifact]) -> None:
        """The downloads stay in the cache, from where a deploy hands them to the cluster."""
        self.downloaded.extend(each for each in artifacts if not self.downloads.cached(each))

        def read(artifact: Artifact, archive: Path) -> None:
            destination = self._manifest_path(artifact)
            try:
                if len(artifacts) < _MANY and archive.stat().st_size < _WORTH_A_PROCESS:
                    manifest.read_package(archive, destination.parent).save(destination)
                else:
                    readers.read(archive, destination)
            except OSError as error:
                raise GpuprovError(f"{archive} could not be read: {error}") from None
            advance(artifact.name)

        with closing(Readers()) as readers, progress("reading", len(artifacts)) as advance:
            self.downloads.local_copies(artifacts, self.log, read)

    def _manifest_path(self, artifact: Artifact) -> Path:
        return self.downloads.folder(f"manifests/{manifest.VERSION}") / f"{artifact.key}.json.gz"
