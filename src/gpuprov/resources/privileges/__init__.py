"""Scripts that may act as root, and through root as other users."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from gpuprov.node import script, source
from gpuprov.probe.frame import SUDO_REFUSED
from gpuprov.resources import Change, Node, Remedy

_HERE = Path(__file__).parent
_READ_SECONDS = 300
_CHANGE_SECONDS = 3600


def privileged_probe(body: str, sudo: bool) -> str:
    """A section's script, after functions.sh. It becomes root only if `sudo` allows that."""
    body = f"{source(_HERE / 'functions.sh')}\n{body}"
    given = {"body": body, "seconds": _READ_SECONDS, "refused": SUDO_REFUSED}
    return script(_HERE / "elevate.sh", **given) if sudo else body


def privileged_change(node: Node, remedies: Sequence[Remedy], functions: str, sudo: bool) -> Change:
    """Each remedy's command calls one of `functions`. One failure stops no other."""
    calls = [shlex.join(["attempt", remedy.action, *remedy.command]) for remedy in remedies]
    whole = "\n".join([source(_HERE / "functions.sh"), functions, *calls, "finish"])
    summary = [remedy.action for remedy in remedies]
    return Change(summary, lambda: node.run(whole, _CHANGE_SECONDS, as_root=sudo))
