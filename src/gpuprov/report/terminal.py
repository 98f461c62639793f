"""A report for people. Print it with `click.echo`, which drops colours in a pipe or file."""

from collections.abc import Iterator, Sequence

import click

from gpuprov.findings import RUN_DEPLOY, Difference, Finding, Report, printable, sentence
from gpuprov.report.figures import figure, spreads
from gpuprov.report.folding import folded, summary
from gpuprov.site.nodes import fold

_COLOURS = {"error": "red", "warning": "yellow", "info": "blue", "unchecked": "magenta"}
_INDENT = " " * 11


def render(report: Report) -> str:
    report = folded(report)
    return "\n\n".join(filter(None, [*_tables(report), problems(report), summary(report)]))


def problems(report: Report) -> str:
    """What was found and what was not checked, with no summary."""
    report = folded(report)
    lines = []
    for finding in report.findings:
        lines.append(_headline(finding.severity, finding.nodes, _cause(finding)))
        fix = "" if finding.mendable and finding.fix == RUN_DEPLOY else finding.fix
        cure = [fix, "The next deploy fixes this." if finding.mendable else ""]
        if any(cure):
            lines.append(_INDENT + _indented(" ".join(filter(None, cure))))
    for unchecked in report.unchecked:
        text = f"{unchecked.check}: {unchecked.reason}"
        lines.append(_headline("unchecked", unchecked.nodes, text))
    return "\n".join(lines)


def _tables(report: Report) -> Iterator[str]:
    """One for each class of a burn-in."""

    def row(title: str, cells: Sequence[str], unit: str = "") -> str:
        return f"  {title:28}{''.join(cell.rjust(9) for cell in cells)}  {unit}".rstrip()

    for (class_name, model), group in spreads(report.measurements).items():
        heading = click.style(printable(f"{class_name}: {model}"), bold=True)
        lines = [heading, row("", ("count", "lowest", "median", "highest"))]
        for spread in (spread for spread in group if spread.measure.is_in_text):
            cells = str(len(spread.figures)), *map(figure, spread.summary)
            lines.append(row(spread.measure.title, cells, spread.measure.unit))
        yield "\n".join(lines)


def _cause(finding: Finding) -> str:
    """A check such as `env train_rome` is shown too, since it names the finding's subject."""
    names_subject = " " in finding.check and not isinstance(finding, Difference)
    return f"{finding.check}: {sentence(finding)}" if names_subject else sentence(finding)


def _headline(label: str, nodes: Sequence[str], text: str) -> str:
    place = click.style(fold(nodes), bold=True) + "  " if nodes else ""
    return click.style(label.ljust(len(_INDENT)), fg=_COLOURS[label]) + place + _indented(text)


def _indented(text: str) -> str:
    return f"\n{_INDENT}".join(map(printable, text.splitlines()))
