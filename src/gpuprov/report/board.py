"""Each node's phase in a rollout: a line for each change, and on a terminal a live table."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import click

from gpuprov.findings import printable
from gpuprov.site.nodes import by_value, fold


@contextmanager
def board(nodes: Sequence[str]) -> Iterator[Callable[[str, str], None]]:
    """Gives a function to call with a node and its new phase."""

    def line(node: str, phase: str) -> str:
        return f"{time.strftime('%H:%M:%S')}  {node}  {printable(phase)}"

    if not sys.stdout.isatty():
        yield lambda node, phase: click.echo(line(node, phase))
        return
    from rich.live import Live  # Only now, so that a pipe does not pay for the import.
    from rich.text import Text

    phases: dict[str, str] = {}

    def show(node: str, phase: str) -> None:
        phases[node] = printable(phase)
        groups = by_value((name, phases.get(name, "still to come")) for name in nodes)
        rows = [f"{fold(names)}: {each}" for each, names in groups.items()]
        live.console.print(Text(line(node, phase)))
        live.update(Text("\n".join(["", *rows]), style="bold"), refresh=True)

    with Live(auto_refresh=False, transient=True) as live:
        yield show
