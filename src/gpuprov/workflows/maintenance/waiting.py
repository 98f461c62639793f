"""Waiting for a node."""

import time
from collections.abc import Iterator

_FIRST_PAUSE, _LONGEST_PAUSE, _GROWTH = 0.5, 30, 1.2


def attempts(seconds: float = float("inf")) -> Iterator[None]:
    """Yields at once, and then ever less often, until the time is up."""
    deadline, pause = time.monotonic() + seconds, _FIRST_PAUSE
    yield
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(pause * _GROWTH, _LONGEST_PAUSE)
        yield
