"""Whether a generation may still be in use. In doubt, it is."""

import time
from dataclasses import dataclass, field

from gpuprov.node.agent.generations import Generation
from gpuprov.node.lease import PERIOD_SECONDS

GRACE_DAYS = 7

_CLOCK_SLACK_SECONDS = 2
_SECONDS_PER_DAY = 86400
_JUST_USED_SECONDS = 3 * PERIOD_SECONDS


class BlindSpot(str):
    """Says what could not be seen, so that the generation may be in use."""


@dataclass(frozen=True)
class Suspect:
    """A job or a process that cannot be looked into, and may have inherited an env."""

    description: str
    uid: int
    began: float


@dataclass
class Usage:
    """What the cluster shows of the jobs and processes that might hold a generation."""

    suspects: list[Suspect] = field(default_factory=list)
    in_use: dict[str, str] = field(default_factory=dict)
    """From `NAME_ARCH/NUMBER` to a node where a process names it."""
    blind_spots: list[BlindSpot] = field(default_factory=list)

    def add_processes(self, node: str, text: str, has_queue: bool = False) -> None:
        """With a queue, jobs are known from that, whatever a node hides."""
        for line in text.splitlines():
            match line.split(maxsplit=3):
                case ["uses", generation]:
                    self.in_use[generation] = node
                case ["blind"] if not has_queue:
                    self.blind_spots.append(BlindSpot(f"{node} hides other users' processes"))
                case ["hidden", began, uid, name] if (began + uid).isdecimal():
                    description = f"the process {name} of uid {uid} on {node}"
                    self.suspects.append(Suspect(description, int(uid), float(began)))

    def reason_to_keep(self, generation: Generation, days: float | None = None) -> str | None:
        """`days` is the grace period. Above 0, no unseen job is taken to outlast it."""
        if generation.protected:
            return "it is protected"
        for role in ("current", "previous", "candidate"):
            if getattr(generation, role):
                return f"it is the {role} one"
        if generation.aliases:
            return f"it is also {generation.aliases[0].replace('/', ' ')}"
        if (retired := generation.retired) is None:
            return "it is about to be published, or its build was cut short at the last moment"
        if reason := self._reason_in_use(generation, retired, days):
            return reason
        if generation.leases is None and not days:
            return BlindSpot("it does not record who uses it")
        if _is_within(retired, days):
            return f"it was replaced {_less_than(days)}"
        return None

    def reason_to_keep_name(
        self, generation: Generation, removal_began: float, days: float | None
    ) -> str | None:
        """For the current generation or the candidate of an env that is being removed."""
        if generation.leases is None and _is_within(removal_began, days):
            return f"it does not record who uses it, and its removal began {_less_than(days)}"
        return self._reason_in_use(generation, removal_began, days)

    def _reason_in_use(
        self, generation: Generation, retired: float, days: float | None
    ) -> str | None:
        if node := self.in_use.get(generation.origin):
            return f"a process on {node} uses it"
        leases = {lease.uid: lease for lease in generation.leases or ()}
        for suspect in self.suspects:
            if suspect.began <= retired + _CLOCK_SLACK_SECONDS:
                return f"{suspect.description} is older than its replacement"
            # A job passes its env on to those that it submits, even while it runs no Python.
            lease, window = leases.get(suspect.uid), max(days or 0, GRACE_DAYS) * _SECONDS_PER_DAY
            if lease and suspect.began <= lease.renewed + window:
                return f"{lease.user} has used it, and {suspect.description} may have inherited it"
        for lease in leases.values():
            if lease.renewed > time.time() - _JUST_USED_SECONDS:
                return f"{lease.user} used it a moment ago"
            if _is_within(lease.renewed, days):
                return f"{lease.user} used it {_less_than(days)}"
        return None if days else next(iter(self.blind_spots), None)


def _is_within(moment: float, days: float | None) -> bool:
    days = GRACE_DAYS if days is None else days
    return days > 0 and moment > time.time() - days * _SECONDS_PER_DAY


def _less_than(days: float | None) -> str:
    return (
        f"less than {days:g} days ago"
        if days
        else f"less than {GRACE_DAYS} days ago (see --older-than)"
    )
