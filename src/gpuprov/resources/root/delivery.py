"""Getting files into the cluster's cache: the node downloads them, or the controller uploads."""

import hashlib
import io
import operator
import secrets
import shlex
import tarfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import IO, TypeVar

from gpuprov.concurrency import for_each, in_background
from gpuprov.envs.downloads import Artifact, Downloads
from gpuprov.envs.trusted_hosts import is_trusted
from gpuprov.errors import GpuprovError, RemoteError, redact
from gpuprov.progress import Transfer, transfer
from gpuprov.resources import Node
from gpuprov.resources.root.scripts import HERE, root_script
from gpuprov.site import RootSettings

Item = TypeVar("Item")

# Packages grow about threefold when unpacked, and each env has some files that are not links.
_SPACE_PER_NEW_BYTE = 4
_SPACE_PER_USED_BYTE = 0.5
_DOWNLOAD_STREAMS, _UPLOAD_STREAMS = 6, 2
_BATCH_BYTES, _BATCH_FILES = 16 << 20, 25
_POLL_SECONDS = 1


def cached_path(site: RootSettings, artifact: Artifact) -> str:
    return f"{site.root}/cache/files/{artifact.relative_path}"


def deliver(
    node: Node, site: RootSettings, artifacts: Sequence[Artifact], *, verify: bool = False
) -> None:
    """Raises an error, before it fetches anything, if there is no room to install them.

    A cached file is hashed if its size or time is wrong, or with `verify` once in a run, and is
    replaced if it is damaged.
    """
    free, missing = _survey(node, site, artifacts, verify)
    new_bytes = sum(artifact.size for artifact in missing)
    needed = new_bytes * _SPACE_PER_NEW_BYTE + sum(a.size for a in artifacts) * _SPACE_PER_USED_BYTE
    if needed > free:
        raise GpuprovError(
            f"{site.root} has {free >> 20} MiB free, and about {int(needed) >> 20} MiB are needed. "
            "Free some, for example with `gpuprov env gc`."
        )
    if new_bytes:
        node.log(f"fetching {len(missing)} files ({new_bytes >> 20} MiB)")
    urls = _urls_for_node(site, missing)
    ways: list[Callable[[], None]] = [
        lambda: _upload(node, site, _download(node, site, urls)),
        lambda: _upload(node, site, [artifact for artifact in missing if artifact not in urls]),
    ]
    for_each(operator.call, ways, at_once=len(ways))


def _survey(
    node: Node, site: RootSettings, artifacts: Sequence[Artifact], verify: bool
) -> tuple[int, list[Artifact]]:
    """The free bytes, and the artifacts of which the cache has no good copy."""
    by_path = {artifact.relative_path: artifact for artifact in artifacts}
    hashed = {path for path in by_path if verify and node.is_news(f"hashing {site.root} {path}")}
    wanted = "\n".join(
        f"{int(path in hashed)} {artifact.size if artifact.sha256 else 0} {path}"
        for path, artifact in by_path.items()
    )
    free, *missing = node.run(root_script(site.root, HERE / "missing.sh", wanted=wanted))
    return int(free) << 10, [by_path[path] for path in missing if path]


def _urls_for_node(site: RootSettings, artifacts: Sequence[Artifact]) -> dict[Artifact, str]:
    """What the controller has downloaded in order to read it is not downloaded again."""
    downloads = Downloads(site.cache, site.network)
    elsewhere = () if site.network.offline else (a for a in artifacts if not downloads.cached(a))
    origins = {artifact: artifact.origin() for artifact in elsewhere if artifact.sha256}
    urls = {a: url for a, url in origins.items() if isinstance(url, str) and url[:4] == "http"}
    # curl cannot waive one host's certificate alone, so such files are left to the controller.
    return {a: url for a, url in urls.items() if not is_trusted(url, a.trusted_hosts)}


def _download(node: Node, site: RootSettings, urls: dict[Artifact, str]) -> list[Artifact]:
    """Returns those that the node did not get."""
    if not urls:
        return []
    batches = list(_batches(list(urls), lambda artifact: artifact.size or _BATCH_BYTES))
    wanted = "\n".join(
        f"{draft} {artifact.key} {artifact.relative_path} {number} {urls[artifact]}"
        for number, batch in enumerate(batches, 1)
        for draft, artifact in enumerate(batch)
    )
    drafts, counts = _draft(site), {"batches": len(batches), "streams": _DOWNLOAD_STREAMS}
    scripts = HERE / "accept.sh", HERE / "download.sh"
    script = root_script(site.root, *scripts, wanted=wanted, drafts=drafts, **counts)
    exports = [f"export {name}={shlex.quote(v)}" for name, v in site.network.variables.items()]
    paths = " ".join(artifact.relative_path for artifact in urls)
    arrived = root_script(site.root, HERE / "arrived.sh", wanted=paths, drafts=drafts)

    def measure() -> None:
        with suppress(RemoteError):  # The download reports it.
            state.done = max(state.done, sum(map(int, node.run(arrived))))

    def follow() -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            measure()

    total = sum(a.size for a in urls) if all(a.size for a in urls) else 0
    with transfer("downloading on the node", total, node.log) as state:
        with in_background(follow):
            said = node.run("\n".join([*exports, script]))
        measure()
    if reason := next((line[2:] for line in said if line.startswith("! ")), None):
        node.log(f"the node could not download ({redact(reason)}), so the controller tries")
    return [artifact for artifact in urls if artifact.relative_path not in said]


def _upload(node: Node, site: RootSettings, artifacts: Sequence[Artifact]) -> None:
    if not artifacts:
        return
    paths = Downloads(site.cache, site.network).local_copies(artifacts, node.log)
    sizes = {artifact: path.stat().st_size for artifact, path in paths.items()}

    def send(batch: Sequence[Artifact]) -> None:
        draft, lines = _draft(site), []
        with ExitStack() as stack:
            # Through one handle each, as another run may pack a file anew, into other bytes.
            files = [stack.enter_context(paths[artifact].open("rb")) for artifact in batch]
            for number, (artifact, file) in enumerate(zip(batch, files, strict=True)):
                sha256 = artifact.sha256 or hashlib.file_digest(file, "sha256").hexdigest()
                lines.append(f"{number} {sha256} {artifact.relative_path}")
            node.upload(_Counted(_tar(files) if files[1:] else files[0], state), draft)
        unpack = f"tar -xmf {draft} -C {draft}.d" if files[1:] else f"mv {draft} {draft}.d/0"
        commands = [
            f"trap 'rm -rf {draft} {draft}.d' EXIT",
            f"mkdir {draft}.d",
            unpack,
            shlex.join(["accept", f"{draft}.d", "\n".join(lines)]),
        ]
        node.run("\n".join([root_script(site.root, HERE / "accept.sh"), *commands]))

    with transfer("uploading", sum(sizes.values()), node.log) as state:
        for_each(send, _batches(artifacts, sizes.__getitem__), _UPLOAD_STREAMS)


def _draft(site: RootSettings) -> str:
    return f"{site.root}/cache/files/.draft.{secrets.token_hex(8)}"


def _batches(items: Sequence[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Large files go first, and alone, so that an interruption loses little that was complete."""
    batch: list[Item] = []
    for item in sorted(items, key=size_of, reverse=True):
        if batch and (
            sum(map(size_of, [*batch, item])) > _BATCH_BYTES or batch[_BATCH_FILES - 1 :]
        ):
            yield batch
            batch = []
        batch.append(item)
    yield batch


def _tar(files: Sequence[IO[bytes]]) -> IO[bytes]:
    """Its members are numbered."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for number, file in enumerate(files):
            member = tarfile.TarInfo(str(number))
            member.size = file.seek(0, io.SEEK_END)
            file.seek(0)
            tar.addfile(member, file)
    return packed


class _Counted(io.BufferedReader):
    """A file whose reading is the progress of a transfer."""

    def __init__(self, file: IO[bytes], state: Transfer) -> None:
        super().__init__(file)  # type: ignore[arg-type]
        self._state = state
        self.seek(0)

    def read(self, size: int | None = -1, /) -> bytes:
        self._state.advance(len(block := super().read(size)))
        return block
