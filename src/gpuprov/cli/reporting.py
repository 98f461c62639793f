"""The reports that `drift` and `verify` share."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import click

from gpuprov.cli.arguments import json_option
from gpuprov.errors import InputError
from gpuprov.findings import Report
from gpuprov.hardware.target import Target
from gpuprov.node.atomic import write_atomically
from gpuprov.report import json as json_report
from gpuprov.report import prometheus as prometheus_report
from gpuprov.report import terminal
from gpuprov.report.folding import folded
from gpuprov.site import Site

_Command = TypeVar("_Command", bound=Callable[..., Any])


def file_option(name: str, help_text: str) -> Callable[[_Command], _Command]:
    """A file to write. One that cannot be written is refused before any node is asked."""
    kind = click.Path(dir_okay=False, path_type=Path)
    return click.option(name, type=kind, callback=_replaceable, help=help_text)


def report_options(command: _Command) -> _Command:
    """Gives a command the arguments `as_json`, `html` and `prometheus`, to pass on to `emit`."""
    command = file_option("--prometheus", "Also write metrics for node_exporter.")(command)
    command = file_option("--html", "Also write one self-contained page.")(command)
    return json_option(command)


def emit(
    site: Site,
    report: Report,
    as_json: bool = False,
    html: Path | None = None,
    prometheus: Path | None = None,
    *,
    targets: Mapping[str, Target] | None = None,
    taken: float | None = None,
) -> int:
    """Print the report, write its files, and return the exit status.

    `targets` is the hardware seen in each class, for the page's env by class matrix. A class that
    it lacks is taken as declared. `taken` is when the nodes were read, if that was not just now.
    """
    command = click.get_current_context().command.name or ""
    report, taken = folded(report), taken or time.time()
    click.echo(json_report.render(report) if as_json else terminal.render(report))
    if prometheus:
        write(prometheus, prometheus_report.render(report, site.name, command, taken))
    if html:
        from gpuprov.report import html as html_report  # Only now, as Jinja is slow to import.

        write(html, html_report.render(report, site, command, taken, targets or {}))
    return report.exit_status


def write(path: Path, text: str) -> None:
    try:
        write_atomically(path, text)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from None


def _replaceable(_context: click.Context, _option: click.Parameter, path: Path | None) -> Any:
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {path.parent}")
    if path and path.exists() and not path.is_file():
        raise click.BadParameter(f"{path} is not a regular file")
    return path and path.resolve()
