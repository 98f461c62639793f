"""A count of the nodes that have answered, on a terminal alone."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(what: str, total: int) -> Iterator[Callable[[str], None]]:
    """Gives a function to call with each node that is done. It leaves no trace on the screen."""
    if not sys.stderr.isatty():
        yield lambda _node: None
        return
    from rich import progress as bars  # Only now, so that cron does not pay for the import.
    from rich.console import Console

    columns = what, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(what, total=total)
        yield lambda _node: bar.advance(task)
