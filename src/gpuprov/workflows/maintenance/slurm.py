"""Asking and telling Slurm, from whichever node it accepts that from."""

import re
import shlex
from collections.abc import Sequence

from gpuprov.errors import RemoteError
from gpuprov.probe.parts import number, search
from gpuprov.site import Site
from gpuprov.slurm.nodes import SlurmNode, parse_scontrol
from gpuprov.topology import Topology
from gpuprov.workflows.maintenance.errors import PausedError
from gpuprov.workflows.maintenance.waiting import attempts
from gpuprov.workflows.verify.verification import Reach

_SECONDS = 120
_OUTAGE_SECONDS = 600
_REFUSAL = re.compile(r"(?i)invalid (user|node)|permission denied")
_CANDIDATES = 3
_WEEK = 7 * 86400


def is_busy(node: SlurmNode | None) -> bool:
    return bool(node and not {"ALLOCATED", "MIXED", "COMPLETING"}.isdisjoint(node.state))


class SlurmControl:
    """It does nothing where the site has no scheduler. Each method raises PausedError."""

    def __init__(self, site: Site, reach: Reach) -> None:
        self._site, self._reach, self._has_answered = site, reach, False
        nodes = [*site.login_nodes[:_CANDIDATES], *sorted(site.with_install)[:_CANDIDATES]]
        with_root = [(node, True) for node in filter(Topology(site).may_sudo, nodes)]
        self._accounts = [(node, False) for node in nodes[:_CANDIDATES]] + with_root

    def nodes(self) -> dict[str, SlurmNode]:
        return parse_scontrol(self._run("scontrol --all show nodes"))

    def node(self, name: str) -> SlurmNode | None:
        """None only if Slurm has answered that it has no such node."""
        show = f"said=$(scontrol --all show node {shlex.quote(name)} 2>&1)"
        unknown = 'echo "$said" | grep -q "^Node .* not found" || { echo "$said" >&2; exit 1; }'
        return parse_scontrol(self._run(f'{show} || {unknown}\necho "$said"')).get(name)

    def jobs(self, name: str) -> list[str]:
        """A node whose jobs are all suspended looks idle, and squeue may hide others' jobs."""
        if not (node := self.node(name)):
            return []
        ids = self._run(f"squeue --noheader --all --format=%i --nodelist={shlex.quote(name)}")
        return [f"job {each}" for each in ids.split()] or (["a job"] if is_busy(node) else [])

    def update(self, name: str, state: str, reason: str = "") -> None:
        settings = [f"NodeName={name}", f"State={state}", *([f"Reason={reason}"] if reason else [])]
        self._run(shlex.join(["scontrol", "update", *settings]))

    def powers_off_drained_nodes(self) -> bool:
        config = self._run("scontrol show config")
        seconds = number(search(r"^SuspendTime *= (.*)", config))
        spared = search(r"^SuspendExcStates *= (.*)", config) or ""
        return seconds is not None and 0 < seconds < _WEEK and "DRAIN" not in spared.upper()

    def _run(self, command: str) -> str:
        """slurmctld is restarted now and then, so once it has answered it is waited for."""
        if not (scheduler := self._site.scheduler):
            return ""
        command = scheduler.shell_setup + command
        for _ in attempts(_OUTAGE_SECONDS if self._has_answered else 0):
            errors = []
            for node, as_root in list(self._accounts):
                try:
                    lines = self._reach(node).run(command, _SECONDS, as_root)
                except RemoteError as error:
                    errors.append(f"{node}{', as root' if as_root else ''}: {error}")
                    continue
                self._accounts.sort(key=(node, as_root).__ne__)
                self._has_answered = True
                return "\n".join(lines)
            if any(map(_REFUSAL.search, errors)):
                break
        raise PausedError("Slurm could not be reached, or refused.", *_distinct(errors))


def _distinct(errors: Sequence[str]) -> list[str]:
    return list({error.partition(": ")[2]: error for error in reversed(errors)}.values())[::-1]
