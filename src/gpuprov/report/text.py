"""Findings in words."""

from collections import Counter

from gpuprov.findings import Report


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
