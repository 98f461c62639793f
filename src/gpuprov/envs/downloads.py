"""Downloads on the controller, and its cache of verified files."""

import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from gpuprov.envs.digest import file_sha256
from gpuprov.errors import GpuprovError
from gpuprov.site.conda import Network

_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Artifact:
    """A file that the cluster needs."""

    name: str
    key: str
    """Its sha256, or for a file that is made on the controller, a digest of its inputs."""
    origin: Callable[[], str | Path]
    """A URL, or a path on the controller. Called only when the cluster lacks the file."""
    size: int = 0
    trusted_hosts: tuple[str, ...] = ()
    """Those of the env that needs it. Its sha256 is checked all the same."""

    @property
    def sha256(self) -> str | None:
        return self.key if len(self.key) == 64 else None

    @property
    def relative_path(self) -> str:
        return f"{self.key}/{self.name}"


@dataclass(frozen=True)
class Downloads:
    cache: Path
    network: Network
    trusted_hosts: tuple[str, ...] = ()
    """For files that are not pinned yet, and for git."""

    def folder(self, name: str) -> Path:
        folder = self.cache / name
        if not folder.exists():
            folder.mkdir(parents=True, exist_ok=True)
            (self.cache / ".gitignore").write_text("*\n")
        return folder

    @contextmanager
    def online(self) -> Iterator[None]:
        """Export the site's proxy and CA, for requests, rattler, uv and git.

        One greenlet runs at a time, since a thread can run only one event loop for rattler.
        """
        network = self.network
        if network.ca_bundle and not os.path.exists(network.ca_bundle):
            network = network.model_copy(update={"ca_bundle": None})
        variables = {} if network.nodes_only else network.variables
        with _ONE_AT_A_TIME:
            before = {name: os.environ[name] for name in variables if name in os.environ}
            os.environ.update(variables)
            try:
                yield
            finally:
                for name in variables:
                    del os.environ[name]
                os.environ.update(before)

    def cached(self, artifact: Artifact) -> Path | None:
        """Its file in the cache, which was verified when it was put there."""
        path = self.folder("files") / artifact.relative_path
        return path if artifact.sha256 and path.exists() else None

    def verified(self, artifact: Artifact) -> Path | None:
        """Its file in the cache, unless that has been damaged since."""
        cached = self.cached(artifact)
        return cached if cached and file_sha256(cached) == artifact.sha256 else None

    def local_copy(self, artifact: Artifact) -> Path:
        if cached := self.verified(artifact):
            return cached
        origin = artifact.origin()
        with self.online():
            return self.fetch(artifact, origin)

    def fetch(self, artifact: Artifact, origin: str | Path) -> Path:
        """Thread-safe, but the caller must hold `online()`."""
        if isinstance(origin, str):
            return self._store(origin, artifact.name, artifact.sha256, artifact.trusted_hosts)
        if not origin.is_file():
            raise GpuprovError(f"{origin}: no such file")
        _verify(origin, str(origin), artifact.sha256)
        return origin

    def download(self, url: str, name: str) -> Path:
        """Returns the file's path in the cache, in a folder named for its sha256."""
        with self.online():
            return self._store(url, name, None, self.trusted_hosts)

    def _store(self, url: str, name: str, sha256: str | None, trusted: Sequence[str]) -> Path:
        files = self.folder("files")
        with tempfile.TemporaryDirectory(dir=files, prefix=".") as work:
            _download(url, draft := Path(work, "draft"), trusted)
            folder = files / _verify(draft, url, sha256)
            folder.mkdir(exist_ok=True)
            return draft.replace(folder / name)


def file_name(url: str) -> str:
    return re.sub(r"[^\w.+!=@-]", "_", unquote(urlsplit(url).path.rpartition("/")[2]))


def local_path(url: str) -> Path | None:
    return Path(unquote(urlsplit(url).path)) if url.startswith("file:") else None


def _download(url: str, destination: Path, trusted_hosts: Sequence[str]) -> None:
    from gpuprov.envs import web

    try:
        if path := local_path(url):
            shutil.copyfile(path, destination)
        else:
            web.save(url, destination, trusted_hosts)
    except web.ERRORS as error:
        # The outer error's text is a nest of reprs, and may quote a signed redirect.
        cause = error.__cause__ or getattr(error.__context__, "reason", error)
        raise GpuprovError(f"could not download {url}: {cause}") from None


def _verify(path: Path, origin: str, expected: str | None) -> str:
    actual = file_sha256(path)
    if expected and actual != expected:
        raise GpuprovError(f"{origin} has the sha256 {actual}, not {expected}. It was not used.")
    return actual
