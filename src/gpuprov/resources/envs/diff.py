"""The packages that a build would add, remove or change, for --diff."""

import json
from collections.abc import Iterator

from gpuprov.envs.lock import differences, parse_lock, read_lock
from gpuprov.envs.locking import solve, valid_lock
from gpuprov.envs.renamed import earlier_lock
from gpuprov.envs.request import EnvRequest
from gpuprov.errors import GpuprovError
from gpuprov.resources import Node


def package_changes(node: Node, request: EnvRequest) -> Iterator[str]:
    """Without a valid lock the env is solved, and the solution is not kept."""
    site, label = request.site, request.label
    path = f"{site.root}/envs/{label}/.gpuprov/lock.json"
    try:
        text = "".join(node.run(f"cat {path} 2>/dev/null || :"))
        published = parse_lock(json.loads(text), path) if text else None
        lock = valid_lock(request, earlier_lock(request))
        wanted = lock or solve(request, read_lock(request.lock_path))
    except (GpuprovError, ValueError) as error:
        yield from f"{label}: its packages cannot be compared: {error}".splitlines()
        return
    advice = " (not locked yet, so versions may still change: run `gpuprov lock` first)"
    yield f"{label}{'' if lock else advice}:"
    yield from list(differences(published, wanted)) or ["the same packages"]
