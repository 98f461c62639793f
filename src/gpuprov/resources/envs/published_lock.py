"""The lock that an env's current generation was built from."""

import json

from gpuprov.envs.lock import Lock, parse_lock
from gpuprov.envs.request import EnvRequest
from gpuprov.errors import GpuprovError
from gpuprov.resources import Node


def published_lock(node: Node, request: EnvRequest) -> Lock | None:
    """None if nothing is published. Raises GpuprovError."""
    path = f"{request.site.root}/envs/{request.label}/.gpuprov/lock.json"
    text = "".join(node.run(f"[ ! -e {path} ] || cat {path}"))
    try:
        return parse_lock(json.loads(text), path) if text else None
    except ValueError as error:
        raise GpuprovError(f"{path} is damaged: {error}") from None
