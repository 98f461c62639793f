"""Reading the packages of a lock on the controller, each once."""

import shutil
import subprocess
import sys
import zlib
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from gpuprov.envs.downloads import Artifact, Downloads
from gpuprov.errors import GpuprovError
from gpuprov.linking import manifest
from gpuprov.linking.manifest import Manifest

_AT_ONCE = 4
# A smaller package is read in less time than Python takes to start.
_WORTH_A_PROCESS = 8 << 20


class Reader:
    def __init__(self, downloads: Downloads) -> None:
        self.downloads = downloads
        self.downloaded: list[Artifact] = []

    def unread(self, artifacts: Sequence[Artifact]) -> list[Artifact]:
        return [artifact for artifact in artifacts if not self._manifest_path(artifact).exists()]

    def read(self, artifacts: Sequence[Artifact], done: Callable[[Artifact], None]) -> None:
        """The downloads stay in the cache, from where a deploy hands them to the cluster."""
        missing = [artifact for artifact in artifacts if not self.downloads.cached(artifact)]
        origins = {artifact: artifact.origin() for artifact in missing}
        self.downloaded += missing
        with self.downloads.online(), ThreadPoolExecutor(_AT_ONCE) as pool:
            largest_first = sorted(artifacts, key=lambda artifact: -artifact.size)
            futures = {pool.submit(self._read, a, origins.get(a)): a for a in largest_first}
            try:
                for future in as_completed(futures):
                    future.result()
                    done(futures[future])
            finally:
                pool.shutdown(cancel_futures=True)

    def manifest(self, artifact: Artifact) -> Manifest:
        try:
            return Manifest.load(self._manifest_path(artifact))
        except (OSError, EOFError, ValueError, zlib.error):  # the cache was damaged
            self.read([artifact], lambda _: None)
            return Manifest.load(self._manifest_path(artifact))

    def discard_downloads(self, kept: Collection[str]) -> None:
        """Delete this reader's downloads, except the sha256s in `kept`. Manifests stay."""
        for artifact in self.downloaded:
            if artifact.key not in kept and (path := self.downloads.cached(artifact)):
                shutil.rmtree(path.parent)

    def _read(self, artifact: Artifact, origin: str | Path | None) -> None:
        archive = self.downloads.fetch(artifact, origin) if origin else None
        archive = archive or self.downloads.folder("files") / artifact.relative_path
        destination = self._manifest_path(artifact)
        try:
            if archive.stat().st_size < _WORTH_A_PROCESS:
                manifest.read_package(archive, destination.parent).save(destination)
            else:
                command = [sys.executable, "-P", "-m", manifest.__name__, archive, destination]
                subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
        except OSError as error:
            raise GpuprovError(f"{archive} could not be read: {error}") from None
        except subprocess.CalledProcessError as error:
            cause = (error.stderr.splitlines() or [f"status {error.returncode}"])[-1]
            raise GpuprovError(f"{archive} could not be read: {cause}") from None

    def _manifest_path(self, artifact: Artifact) -> Path:
        return self.downloads.folder(f"manifests/{manifest.VERSION}") / f"{artifact.key}.json.gz"
