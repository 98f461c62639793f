"""Progress bars. They are shown only on a terminal, and erased when done."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager


@contextmanager
def progress(what: str, total: int) -> Iterator[Callable[[str], None]]:
    """Gives a function to call with each node that is done. With no `what`, there is no bar."""
    with _bar(what, total, in_bytes=False) as advance:
        yield lambda _node: advance(1)


def byte_progress(what: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    return _bar(what, total, in_bytes=True)


@contextmanager
def _bar(what: str, total: int, in_bytes: bool) -> Iterator[Callable[[int], None]]:
    if not (what and sys.stderr.isatty()):
        yield lambda _amount: None
        return
    from rich import progress as bars  # Only now, so that cron does not pay for the import.
    from rich.console import Console

    count = bars.DownloadColumn() if in_bytes else bars.MofNCompleteColumn()
    columns = what, bars.BarColumn(), count, bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(what, total=total)
        yield lambda amount: bar.advance(task, amount)
