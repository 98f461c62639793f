"""Findings in words."""

from collections import Counter

from gpuprov.checks.difference import Difference
from gpuprov.checks.findings import Finding, Report
from gpuprov.errors import redact


def sentence(finding: Finding) -> str:
    """The cause: `NVIDIA driver 550.54.15, but class a100 wants 535.104.05`."""
    if isinstance(finding, Difference):
        actual = f"{finding.subject} {finding.actual}"
        return f"{actual}, but {finding.wanted_by} {finding.verb} {finding.expected}"
    return f"{finding.actual} (expected {finding.expected})" if finding.expected else finding.actual


def printable(text: str) -> str:
    """Text from a node must not move the cursor, retitle the terminal or show a URL's token."""
    return redact("".join(character if character.isprintable() else " " for character in text))


def summary(report: Report) -> str:
    """Of a folded report."""
    counts = Counter(finding.severity for finding in report.findings)
    words = [
        _counted(count, "note" if severity == "info" else severity)
        for severity, count in counts.items()
    ] or ["No findings"]
    if report.unchecked:
        words.append(f"{len(report.unchecked)} unchecked")
    nodes = {node for passed in report.passed for node in passed.nodes}
    where = f" on {_counted(len(nodes), 'node')}" if nodes else ""
    return f"{', '.join(words)}. {_counted(len(report.passed), 'check')} passed{where}."


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
