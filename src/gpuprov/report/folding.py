"""Merging the outcomes that are identical on several nodes, and counting them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

from gpuprov.errors import redact
from gpuprov.findings import Finding, Passed, Report, Unchecked

_RANK = {"error": 0, "warning": 1, "info": 2}
_Outcome = TypeVar("_Outcome", Finding, Unchecked, Passed)


def folded(report: Report) -> Report:
    """Worst first. A pass is dropped where the same check has a finding, or is unchecked."""
    seen: set[tuple[str, str, str, str]] = set()
    findings = []
    for finding in sorted(report.findings, key=lambda finding: _RANK[finding.severity]):
        # If a fault is reported twice, the higher severity wins.
        faults = {(node, finding.check, finding.expected, finding.actual) for node in finding.nodes}
        if faults - seen or not faults:
            findings.append(replace(finding, nodes=tuple(fault[0] for fault in faults - seen)))
        seen |= faults
    not_passed = {fault[:2] for fault in seen}
    not_passed |= {(node, each.check) for each in report.unchecked for node in each.nodes}
    passed = [
        Passed(nodes, each.check)
        for each in report.passed
        if (nodes := tuple(node for node in each.nodes if (node, each.check) not in not_passed))
        or not each.nodes
    ]
    return Report(
        sorted(_merged(findings), key=lambda finding: _RANK[finding.severity]),
        _merged(report.unchecked),
        _merged(passed),
        report.measurements,
    )


def summary(report: Report) -> str:
    """One line of totals. The report must be folded."""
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


def natural_order(name: str) -> list[tuple[int, str]]:
    """gpu9 comes before gpu10."""
    return [(len(run) if run.isdigit() else 0, run) for run in re.split(r"([0-9]+)", name)]


def _merged(outcomes: Iterable[_Outcome]) -> list[_Outcome]:
    nodes: dict[_Outcome, set[str]] = {}
    for outcome in outcomes:
        nodes.setdefault(replace(outcome, nodes=()), set()).update(outcome.nodes)
    in_order = sorted(set().union(*nodes.values()), key=natural_order)
    position = {node: index for index, node in enumerate(in_order)}
    merged = [
        replace(_redacted(outcome), nodes=tuple(sorted(names, key=position.__getitem__)))
        for outcome, names in nodes.items()
    ]
    return sorted(merged, key=lambda o: (o.check, [position[node] for node in o.nodes[:1]]))


def _redacted(outcome: _Outcome) -> _Outcome:
    """A node's output may contain a URL with a token."""
    texts: dict[str, Any] = {k: redact(v) for k, v in vars(outcome).items() if isinstance(v, str)}
    return replace(outcome, **texts)
