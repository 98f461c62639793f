"""Downloads on the controller, and its cache of verified files."""

import os
import re
import shutil
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from gpuprov.envs.digest import file_sha256
from gpuprov.errors import GpuprovError
from gpuprov.progress import Log, Transfer, transfer
from gpuprov.site.conda import Network

if TYPE_CHECKING:
    from gpuprov.envs import web

_AT_ONCE = 8
_ONE_AT_A_TIME = threading.RLock()
_FETCHING: defaultdict[str, AbstractContextManager[object]] = defaultdict(lambda: threading.Lock())
_EXPORTS: list["Downloads"] = []
_BEFORE_EXPORT: dict[str, str | None] = {}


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
        """For rattler, uv and git. They take turns, as a thread can run only one event loop."""
        with _ONE_AT_A_TIME, self._exported():
            yield

    @contextmanager
    def _exported(self) -> Iterator[None]:
        """The site's proxy and CA are in the environment, until the last of these blocks ends."""
        network = self.network
        if network.ca_bundle and not os.path.exists(network.ca_bundle):
            network = network.model_copy(update={"ca_bundle": None})
        variables = {} if network.nodes_only else network.variables
        for name, value in variables.items():
            _BEFORE_EXPORT.setdefault(name, os.environ.get(name))
            os.environ[name] = value
        _EXPORTS.append(self)
        try:
            yield
        finally:
            _EXPORTS.pop()
            while _BEFORE_EXPORT and not _EXPORTS:
                name, before = _BEFORE_EXPORT.popitem()
                os.environ.pop(name) if before is None else os.environ.update({name: before})

    def cached(self, artifact: Artifact) -> Path | None:
        """Its file in the cache, which was verified when it was put there."""
        path = self.folder("files") / artifact.relative_path
        return path if artifact.sha256 and path.exists() else None

    def verified(self, artifact: Artifact) -> Path | None:
        """Its file in the cache, unless that has been damaged since."""
        cached = self.cached(artifact)
        return cached if cached and file_sha256(cached) == artifact.sha256 else None

    def local_copy(self, artifact: Artifact) -> Path:
        return self.local_copies([artifact])[artifact]

    def local_copies(
        self,
        artifacts: Sequence[Artifact],
        log: Log | None = None,
        on_arrival: Callable[[Artifact, Path], object] = lambda _artifact, _path: None,
    ) -> dict[Artifact, Path]:
        """Several at once. `on_arrival` is called for each, while others are still on their way."""
        from gpuprov.concurrency import for_each  # gevent, which most commands do without

        paths = {each: path for each in artifacts if (path := self.verified(each))}
        origins = {each: each.origin() for each in artifacts if each not in paths}
        remote = [each for each, origin in origins.items() if isinstance(origin, str)]

        def obtain(artifact: Artifact) -> None:
            if isinstance(origin := origins.get(artifact), str):
                with _FETCHING[artifact.key]:  # Other nodes may be waiting for the same file.
                    paths[artifact] = self.verified(artifact) or fetcher.store(origin, artifact)
            elif origin:
                paths[artifact] = _checked(origin, artifact.sha256)
            on_arrival(artifact, paths[artifact])

        with self._fetcher(remote, log) as fetcher:
            for_each(obtain, sorted(artifacts, key=lambda each: -each.size), _AT_ONCE)
        return paths

    def download(self, url: str, name: str) -> Path:
        """Returns the file's path in the cache, in a folder named for its sha256."""
        unpinned = Artifact(name, "", lambda: url, trusted_hosts=self.trusted_hosts)
        with self._fetcher([unpinned]) as fetcher:
            return fetcher.store(url, unpinned)

    @contextmanager
    def _fetcher(self, wanted: Sequence[Artifact], log: Log | None = None) -> Iterator["_Fetcher"]:
        with ExitStack() as stack:
            state = Transfer(0)
            if wanted:
                what = f"downloading {f'{len(wanted)} files' if wanted[1:] else wanted[0].name}"
                stack.enter_context(self._exported())
                state = stack.enter_context(transfer(what, sum(a.size for a in wanted), log))
            yield _Fetcher(self.folder("files"), state, stack)


@dataclass
class _Fetcher:
    files: Path
    state: Transfer
    stack: ExitStack
    clients: dict[tuple[str, ...], "web.Client"] = field(default_factory=dict)

    def store(self, url: str, artifact: Artifact) -> Path:
        with tempfile.TemporaryDirectory(dir=self.files, prefix=".") as work:
            self._download(url, draft := Path(work, "draft"), artifact)
            folder = self.files / _verify(draft, url, artifact.sha256)
            folder.mkdir(exist_ok=True)
            return draft.replace(folder / artifact.name)

    def _client(self, trusted_hosts: tuple[str, ...]) -> "web.Client":
        from gpuprov.envs import web

        if trusted_hosts not in self.clients:
            self.clients[trusted_hosts] = self.stack.enter_context(web.Client(trusted_hosts))
        return self.clients[trusted_hosts]

    def _download(self, url: str, destination: Path, artifact: Artifact) -> None:
        from gpuprov.envs import web

        counted, size = 0, artifact.size

        def report(received: int, announced: int) -> None:
            nonlocal counted, size
            self.state.advance(received - counted)
            self.state.total += (announced or size) - size
            counted, size = received, announced or size

        try:
            if path := local_path(url):
                shutil.copyfile(path, destination)
                report(destination.stat().st_size, 0)
            else:
                self._client(artifact.trusted_hosts).save(url, destination, report)
        except web.ERRORS as error:
            # The outer error's text is a nest of reprs, and may quote a signed redirect.
            cause = error.__cause__ or getattr(error.__context__, "reason", error)
            raise GpuprovError(f"could not download {url}: {cause}") from None


def file_name(url: str) -> str:
    return re.sub(r"[^\w.+!=@-]", "_", unquote(urlsplit(url).path.rpartition("/")[2]))


def local_path(url: str) -> Path | None:
    return Path(unquote(urlsplit(url).path)) if url.startswith("file:") else None


def _checked(path: Path, sha256: str | None) -> Path:
    if not path.is_file():
        raise GpuprovError(f"{path}: no such file")
    _verify(path, str(path), sha256)
    return path


def _verify(path: Path, origin: str, expected: str | None) -> str:
    actual = file_sha256(path)
    if expected and actual != expected:
        raise GpuprovError(f"{origin} has the sha256 {actual}, not {expected}. It was not used.")
    return actual
