"""Whether a retired generation may still be in use. In doubt, it is."""

import time
from dataclasses import dataclass, field

from gpuprov.node.agent.generations import Generation

_CLOCK_SLACK_SECONDS = 2
_SECONDS_PER_DAY = 86400


class BlindSpot(str):
    """Says what could not be asked, so that any generation may be in use."""


@dataclass
class Usage:
    """What the cluster shows of the jobs and processes that might hold a generation."""

    oldest_job: tuple[float, str] | None = None
    """When it was submitted, and its id. A queued job carries its submitter's env."""
    in_use: dict[str, str] = field(default_factory=dict)
    """From `NAME_ARCH/NUMBER` to a node where a process names it."""
    hidden: dict[str, float] = field(default_factory=dict)
    """By node, when the oldest Python that cannot be looked into began."""
    blind_spots: list[BlindSpot] = field(default_factory=list)

    def add_processes(self, node: str, text: str, has_queue: bool = False) -> None:
        """With a queue, jobs are known from that, whatever a node hides."""
        for line in text.splitlines():
            match line.split():
                case ["uses", generation]:
                    self.in_use[generation] = node
                case ["blind"] if not has_queue:
                    self.blind_spots.append(BlindSpot(f"{node} hides other users' processes"))
                case ["hidden", began] if began.isdigit():
                    self.hidden[node] = min(float(began), self.hidden.get(node, float("inf")))

    def reason_to_keep(self, label: str, generation: Generation, days: float = 0) -> str | None:
        """With `days`, no job that cannot be seen is taken to last longer than that."""
        retired = generation.retired
        if generation.current or generation.previous:
            return f"it is the {'current' if generation.current else 'previous'} one"
        if retired is None:
            return "it is about to be published, or its build was cut short at the last moment"
        if node := self.in_use.get(f"{label}/{generation.number}"):
            return f"a process on {node} uses it"
        latest = retired + _CLOCK_SLACK_SECONDS
        if self.oldest_job and self.oldest_job[0] <= latest:
            return f"job {self.oldest_job[1]} is older than its replacement"
        if nodes := [node for node, began in self.hidden.items() if began <= latest]:
            return f"another user's Python on {nodes[0]} is older than its replacement"
        if days and retired > time.time() - days * _SECONDS_PER_DAY:
            return f"it was replaced less than {days:g} days ago"
        return None if days else next(iter(self.blind_spots), None)
