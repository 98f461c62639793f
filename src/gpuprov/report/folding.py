"""A report with each outcome said once, for all the nodes that it holds on."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeVar

from gpuprov.errors import redact
from gpuprov.findings import Finding, Passed, Report, Unchecked

_RANK = {"error": 0, "warning": 1, "info": 2}
_Outcome = TypeVar("_Outcome", Finding, Unchecked, Passed)


def folded(report: Report) -> Report:
    """Worst first. A check has not passed on a node where it also found or missed something."""
    said: set[tuple[str, str, str, str]] = set()
    findings = []
    for finding in sorted(report.findings, key=lambda finding: _RANK[finding.severity]):
        # Two checks may come upon one fault. The graver view of it stands.
        faults = {(node, finding.check, finding.expected, finding.actual) for node in finding.nodes}
        if faults - said or not faults:
            findings.append(replace(finding, nodes=tuple(fault[0] for fault in faults - said)))
        said |= faults
    doubted = {fault[:2] for fault in said}
    doubted |= {(node, each.check) for each in report.unchecked for node in each.nodes}
    passed = [
        Passed(nodes, each.check)
        for each in report.passed
        if (nodes := tuple(node for node in each.nodes if (node, each.check) not in doubted))
        or not each.nodes
    ]
    return Report(
        sorted(_merged(findings), key=lambda finding: _RANK[finding.severity]),
        _merged(report.unchecked),
        _merged(passed),
    )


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
    """What a node said may quote a URL with its token."""
    texts: dict[str, Any] = {k: redact(v) for k, v in vars(outcome).items() if isinstance(v, str)}
    return replace(outcome, **texts)
