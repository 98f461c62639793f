"""Getting files into the cluster's cache: the node downloads them, or the controller uploads."""

import hashlib
import secrets
import shlex
from collections.abc import Sequence

from gpuprov.envs.downloads import Artifact, Downloads
from gpuprov.envs.trusted_hosts import is_trusted
from gpuprov.errors import GpuprovError, redact
from gpuprov.resources import Node
from gpuprov.resources.root.scripts import HERE, root_script
from gpuprov.site import RootSettings

# Packages grow about threefold when unpacked, and each env has some files that are not links.
_SPACE_PER_NEW_BYTE = 4
_SPACE_PER_USED_BYTE = 0.5


def cached_path(site: RootSettings, artifact: Artifact) -> str:
    return f"{site.root}/cache/files/{artifact.relative_path}"


def deliver(
    node: Node, site: RootSettings, artifacts: Sequence[Artifact], *, verify: bool = False
) -> None:
    """Raises an error, before it fetches anything, if there is no room to install them.

    A cached file is hashed if its size or time is wrong, or with `verify`, and replaced if damaged.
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
    # What the controller has downloaded in order to read it is not downloaded again.
    downloads = Downloads(site.cache, site.network)
    elsewhere = [artifact for artifact in missing if not downloads.cached(artifact)]
    if elsewhere and not site.network.offline and _download(node, site, elsewhere):
        _, missing = _survey(node, site, missing, verify)
    for artifact in missing:
        _upload(node, site, artifact)


def _survey(
    node: Node, site: RootSettings, artifacts: Sequence[Artifact], verify: bool
) -> tuple[int, list[Artifact]]:
    """The free bytes, and the artifacts of which the cache has no good copy."""
    by_path = {artifact.relative_path: artifact for artifact in artifacts}
    wanted = "\n".join(f"{a.size if a.sha256 else 0} {path}" for path, a in by_path.items())
    free, *missing = node.run(
        root_script(site.root, HERE / "missing.sh", wanted=wanted, verify=verify or "")
    )
    return int(free) << 10, [by_path[path] for path in missing if path]


def _download(node: Node, site: RootSettings, artifacts: Sequence[Artifact]) -> bool:
    """Whether there was anything that the node could try."""
    origins = {a: a.origin() for a in artifacts if a.sha256}
    # curl cannot waive one host's certificate alone, so such files are left to the controller.
    wanted = [
        f"{a.relative_path} {url}"
        for a, url in origins.items()
        if isinstance(url, str) and url[:4] == "http" and not is_trusted(url, a.trusted_hosts)
    ]
    if wanted:
        exports = [f"export {name}={shlex.quote(v)}" for name, v in site.network.variables.items()]
        script = root_script(
            site.root, HERE / "accept.sh", HERE / "download.sh", wanted="\n".join(wanted)
        )
        if failures := node.run("\n".join([*exports, script])):
            reason = redact(failures[0].partition(" ")[2])
            node.log(f"the node could not download ({reason}), so the controller tries")
    return bool(wanted)


def _upload(node: Node, site: RootSettings, artifact: Artifact) -> None:
    path = Downloads(site.cache, site.network).local_copy(artifact)
    draft = f"{site.root}/cache/files/.draft.{secrets.token_hex(8)}"
    if sha256 := artifact.sha256:
        node.upload(path, draft)
    else:
        # Through one handle, as another run may pack the file anew, into other bytes.
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
            node.upload(file, draft)
    call = ["accept", draft, sha256, artifact.relative_path]
    node.run(f"{root_script(site.root, HERE / 'accept.sh')}\n{shlex.join(call)}")
