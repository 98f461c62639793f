"""Scripts that may act as root, and through root as other users."""

from gpuprov import node

READ_SECONDS = 300
CHANGE_SECONDS = 3600


def as_root(script: str, sudo: bool, seconds: int = READ_SECONDS) -> str:
    """The script after people/rights.sh. It becomes root only if `sudo` allows that."""
    body = "\n".join([node.source("people/rights.sh"), script])
    return node.script("people/elevate.sh", body=body, seconds=seconds) if sudo else body
