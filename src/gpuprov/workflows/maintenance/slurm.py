"""Draining and resuming nodes, from whichever node Slurm accepts that from."""

import shlex
from collections.abc import Sequence

from gpuprov.errors import RemoteError
from gpuprov.findings import printable
from gpuprov.site import Site
from gpuprov.slurm.nodes import SlurmNode, parse_scontrol
from gpuprov.topology import Topology
from gpuprov.workflows.verify.verification import Reach

OURS = "gpuprov rollout: "
# What slurmctld itself says of a node that has no driver yet.
_SLURMS_OWN = ("Not responding", "gres/gpu count reported lower")
_REASON_LENGTH = 200
_SECONDS = 120
_CANDIDATES = 3


def is_ours(node: SlurmNode | None) -> bool:
    return bool(node and (node.reason or "").startswith(OURS))


def is_anothers(node: SlurmNode | None) -> bool:
    """Whether somebody else has taken it out of service."""
    if not node or is_ours(node) or (node.reason or "").startswith(_SLURMS_OWN):
        return False
    return _is_out(node)


def _is_out(node: SlurmNode) -> bool:
    return not {"DRAIN", "DOWN", "FAIL"}.isdisjoint(node.state)


def is_busy(node: SlurmNode | None) -> bool:
    return bool(node and not {"ALLOCATED", "MIXED", "COMPLETING"}.isdisjoint(node.state))


class SlurmControl:
    """It does nothing where the site has no scheduler. Each method raises RemoteError."""

    def __init__(self, site: Site, reach: Reach) -> None:
        self._site, self._reach = site, reach
        nodes = [*site.login_nodes[:_CANDIDATES], *sorted(site.with_install)[:_CANDIDATES]]
        with_root = filter(Topology(site).may_sudo, nodes)
        self._accounts = [
            *((n, False) for n in nodes[:_CANDIDATES]),
            *((n, True) for n in with_root),
        ]

    def nodes(self) -> dict[str, SlurmNode]:
        return parse_scontrol(self._run("scontrol --all show nodes"))

    def node(self, name: str) -> SlurmNode | None:
        """None only if Slurm has answered that it has no such node."""
        show = f"said=$(scontrol --all show node {shlex.quote(name)} 2>&1)"
        unless_unknown = (
            'echo "$said" | grep -q "^Node .* not found" || { echo "$said" >&2; exit 1; }'
        )
        return parse_scontrol(self._run(f'{show} || {unless_unknown}\necho "$said"')).get(name)

    def jobs(self, name: str) -> list[str]:
        """A node whose jobs are all suspended looks idle, and squeue may hide others' jobs."""
        if not (node := self.node(name)):
            return []
        ids = self._run(f"squeue --noheader --all --format=%i --nodelist={shlex.quote(name)}")
        return [f"job {each}" for each in ids.split()] or (["a job"] if is_busy(node) else [])

    def drain(self, name: str, reason: str) -> None:
        """Somebody else's reason is kept. A node that is only down could come back by itself."""
        if not (node := self.node(name)):
            return
        if not is_anothers(node):
            self._update(name, "State=DRAIN", f"Reason={printable(OURS + reason)[:_REASON_LENGTH]}")
        elif "DRAIN" not in node.state:
            self._update(name, "State=DRAIN", f"Reason={node.reason}")

    def resume(self, name: str) -> SlurmNode | None:
        """Only if the drain is still ours. Returns the node as it was."""
        if (node := self.node(name)) and is_ours(node) and _is_out(node):
            self._update(name, "State=RESUME")
        return node

    def _update(self, name: str, *settings: str) -> None:
        self._run(shlex.join(["scontrol", "update", f"NodeName={name}", *settings]))

    def _run(self, command: str) -> str:
        if not (scheduler := self._site.scheduler):
            return ""
        path = f'PATH={shlex.quote(scheduler.path)}:"$PATH"\n' if scheduler.path else ""
        errors = []
        for account in list(self._accounts):
            try:
                lines = self._reach(account[0]).run(path + command, _SECONDS, as_root=account[1])
            except RemoteError as error:
                errors.append(f"{account[0]}{', as root' if account[1] else ''}: {error}")
                continue
            self._accounts.sort(key=lambda each: each != account)
            return "\n".join(lines)
        raise RemoteError("Slurm could not be reached, or refused.", *_distinct(errors))


def _distinct(errors: Sequence[str]) -> list[str]:
    return list({error.partition(": ")[2]: error for error in reversed(errors)}.values())[::-1]
