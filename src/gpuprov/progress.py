"""Long work: on a terminal, bars that are erased when done. Elsewhere, a line now and then."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, repeat

Log = Callable[[str], None]
Show = Callable[[str, int, int | None], None]
"""Takes the text beside a bar, how much is done, and of how much if that is known."""

_RATE_SECONDS = 10
_FIRST_PAUSES, _LATER_PAUSE = (3, 7, 20), 30
_REDRAW_SECONDS = 0.2
_MIB = 1 << 20


def has_bars() -> bool:
    return sys.stderr.isatty()


@contextmanager
def bar(what: str) -> Iterator[Show]:
    """With no terminal, or no `what`, there is none."""
    if not (what and has_bars()):
        yield lambda _text, _done, _total: None
        return
    from gpuprov.terminal import shared_bar  # Only now, so that cron does not pay for rich.

    with shared_bar(what) as show:
        yield show


@contextmanager
def progress(what: str, total: int) -> Iterator[Callable[[str], None]]:
    """Gives a function to call with each node or file that is done."""
    done = 0

    def advance(_name: str) -> None:
        nonlocal done
        done += 1
        show(f"{done}/{total}", done, total)

    with bar(what) as show:
        show(f"0/{total}", 0, total)
        yield advance


class Transfer:
    """Bytes on their way. Whoever moves them keeps `done` up to date."""

    def __init__(self, total: int) -> None:
        self.total = total
        """0 if it is not known."""
        self.done = 0
        self.began = time.monotonic()
        self._samples = deque([(self.began, 0)])

    def advance(self, size: int) -> None:
        self.done += size

    def describe(self) -> str:
        """With the rate of the last seconds, so that a stall shows."""
        now, samples = time.monotonic(), self._samples
        while len(samples) > 1 and now - samples[1][0] >= _RATE_SECONDS:
            samples.popleft()
        then, before = samples[0]
        samples.append((now, self.done))
        of_total = f" of {_mebibytes(self.total)}" if self.total >= max(self.done, 1) else ""
        return f"{_mebibytes(self.done)}{of_total} MiB, {_rate(self.done - before, now - then)}"

    def summary(self) -> str:
        seconds = time.monotonic() - self.began
        return f"{_mebibytes(self.done)} MiB in {seconds:.0f} s, {_rate(self.done, seconds)}"


@contextmanager
def transfer(what: str, total: int, log: Log | None = None) -> Iterator[Transfer]:
    """One that is over within a few seconds leaves no line."""
    state, over = Transfer(total), threading.Event()
    say = log or (lambda line: print(line, file=sys.stderr))

    def redraw() -> None:
        show(state.describe(), state.done, state.total or None)

    def keep_drawing() -> None:
        while not over.wait(_REDRAW_SECONDS):
            redraw()

    def keep_logging() -> None:
        for pause in chain(_FIRST_PAUSES, repeat(_LATER_PAUSE)):
            if over.wait(pause):
                return
            say(f"{what}: {state.describe()}")

    with bar(what) as show:
        reporter = threading.Thread(target=keep_drawing if has_bars() else keep_logging)
        reporter.daemon = True
        reporter.start()
        try:
            yield state
        finally:
            over.set()
            reporter.join()
        redraw()
    if time.monotonic() - state.began > _FIRST_PAUSES[0]:
        say(f"{what}: {state.summary()}")


def _mebibytes(size: float) -> str:
    return f"{size / _MIB:.{int(size < 100 * _MIB)}f}"


def _rate(size: int, seconds: float) -> str:
    return f"{_mebibytes(max(size, 0) / max(seconds, 0.001))} MiB/s"
