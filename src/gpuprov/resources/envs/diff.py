"""The packages that a build would add, remove or change, for --diff."""

from collections.abc import Iterator

from gpuprov.envs.lock import differences, read_lock
from gpuprov.envs.locking import solve, valid_lock
from gpuprov.envs.renamed import earlier_lock
from gpuprov.envs.request import EnvRequest
from gpuprov.errors import GpuprovError
from gpuprov.resources import Node
from gpuprov.resources.envs.published_lock import published_lock


def package_changes(node: Node, request: EnvRequest) -> Iterator[str]:
    """Without a valid lock the env is solved, and the solution is not kept."""
    label = request.label
    try:
        published = published_lock(node, request)
        lock = valid_lock(request, earlier_lock(request))
        wanted = lock or solve(request, read_lock(request.lock_path))
    except GpuprovError as error:
        yield from f"{label}: its packages cannot be compared: {error}".splitlines()
        return
    advice = " (not locked yet, so versions may still change: run `gpuprov lock` first)"
    yield f"{label}{'' if lock else advice}:"
    yield from list(differences(published, wanted)) or ["the same packages"]
