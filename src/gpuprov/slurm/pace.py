"""How often something that waits may ask Slurm."""

import time

LONGEST_PAUSE_SECONDS = 120
"""A question takes two requests, so a long wait costs slurmctld 60 an hour."""


class Pace:
    """At once, and then ever less often."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        """For when there is a sign that the answer is about to change."""
        self._began = self._next = time.monotonic()

    def is_due(self) -> bool:
        if (now := time.monotonic()) < self._next:
            return False
        self._next = now + min(0.5 + (now - self._began) / 2, LONGEST_PAUSE_SECONDS)
        return True
