"""The bars of all work that is under way, in one display below the other output."""

import atexit
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from functools import cache
from typing import IO, cast

from rich.console import Console
from rich.file_proxy import FileProxy
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Column

_ERASE_LINE = "\033[K"

_while_shown = ExitStack()
atexit.register(_while_shown.close)  # Work in the background may end with the program.


class _AboveTheBars(FileProxy):
    """Drops pyinfra's spinner, each frame of which would otherwise become a line."""

    # Without these, click would pass it by, and write pyinfra's log into the bars.
    encoding, errors = "utf-8", "replace"

    def write(self, text: str) -> int:
        is_spinner = isinstance(text, str) and (text.endswith("\r") or text == _ERASE_LINE)
        return len(text) if is_spinner else super().write(text)


@contextmanager
def shared_bar(what: str) -> Iterator[Callable[[str, int, int | None], None]]:
    display = _display()
    task = display.add_task(what, total=None, text="")
    if len(display.tasks) == 1:
        _while_shown.callback(_display.cache_clear)
        _while_shown.enter_context(display)
        above = _AboveTheBars(display.console, sys.stderr)
        _while_shown.enter_context(redirect_stderr(cast(IO[str], above)))
    try:
        yield lambda text, done, total: display.update(task, text=text, completed=done, total=total)
    finally:
        display.refresh()
        display.remove_task(task)
        if not display.tasks:
            _while_shown.close()


@cache
def _display() -> Progress:
    def text(field: str) -> TextColumn:
        return TextColumn(field, markup=False, table_column=Column(overflow="ellipsis"))

    return Progress(
        text("{task.description}"),
        BarColumn(bar_width=20),
        TimeElapsedColumn(),
        text("{task.fields[text]}"),
        console=Console(file=sys.stderr, soft_wrap=True, highlight=False),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
