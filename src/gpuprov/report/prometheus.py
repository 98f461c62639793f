"""A report for node_exporter's textfile collector. A healthy node has one series."""

from collections import Counter
from collections.abc import Mapping
from typing import get_args

from gpuprov.findings import Measurement, Report, Severity
from gpuprov.hardware.measures import MEASURES
from gpuprov.report.folding import folded

_Series = Mapping[tuple[str, ...], float]
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def render(report: Report, site: str, command: str, taken: float) -> str:
    report = folded(report)
    lines: list[str] = []

    def gauge(name: str, meaning: str, labels: str, series: _Series) -> None:
        lines.extend([f"# HELP gpuprov_{name} {meaning}", f"# TYPE gpuprov_{name} gauge"])
        keys = ("site", "command", *labels.split())
        for values, number in series.items():
            pairs = zip(keys, (site, command, *values), strict=True)
            quoted = ",".join(f'{key}="{value.translate(_ESCAPES)}"' for key, value in pairs)
            lines.append(f"gpuprov_{name}{{{quoted}}} {number}")

    severities = Counter(finding.severity for finding in report.findings)
    totals: _Series = {(severity,): severities[severity] for severity in get_args(Severity)}
    findings: _Series = Counter(
        (node, finding.check, finding.severity, str(finding.mendable).lower())
        for finding in report.findings
        for node in finding.nodes or ("",)
    )
    gaps: _Series = {(node, u.check): 1 for u in report.unchecked for node in u.nodes or ("",)}
    gauge("report_timestamp_seconds", "When the nodes were read.", "", {(): int(taken)})
    gauge("exit_status", "0 well, 1 problems, 3 unchecked.", "", {(): report.exit_status})
    gauge("findings", "Findings, each counted once for all its nodes.", "severity", totals)
    gauge("node_status", "0 well, 1 problems, 3 unchecked.", "node", _statuses(report))
    labels = "node check severity mendable"
    gauge("node_findings", "Findings of one check on one node.", labels, findings)
    gauge("node_unchecked", "A check that could not be made on a node.", "node check", gaps)
    if figures := {_labels(each): each for each in report.measurements}:
        labels = "node class gpu bus model measure unit"
        values: _Series = {key: each.value for key, each in figures.items()}
        expected: _Series = {key: each.expected for key, each in figures.items() if each.expected}
        gauge("burn_in_value", "A figure of a GPU or a node.", labels, values)
        gauge("burn_in_expected", "What that figure was compared with.", labels, expected)
    return "\n".join(lines) + "\n"


def _labels(m: Measurement) -> tuple[str, ...]:
    gpu = "" if m.gpu is None else str(m.gpu)
    return m.node, m.class_name, gpu, m.bus or "", m.model, m.measure, MEASURES[m.measure].unit


def _statuses(report: Report) -> _Series:
    statuses = {node: 0 for passed in report.passed for node in passed.nodes}
    statuses |= {node: 0 for finding in report.findings for node in finding.nodes}
    statuses |= {node: 3 for unchecked in report.unchecked for node in unchecked.nodes}
    statuses |= {node: 1 for f in report.findings if f.severity != "info" for node in f.nodes}
    return {(node,): status for node, status in statuses.items()}
