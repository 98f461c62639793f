"""A report for node_exporter's textfile collector. A healthy node has one series."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import get_args

from gpuprov.findings import Report, Severity
from gpuprov.report.folding import folded

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def render(report: Report, site: str, command: str, taken: float) -> str:
    report = folded(report)

    def gauge(name: str, meaning: str, labels: str, series: Mapping[tuple[str, ...], int]) -> str:
        lines = [f"# HELP gpuprov_{name} {meaning}", f"# TYPE gpuprov_{name} gauge"]
        keys = ("site", "command", *labels.split())
        for values, number in series.items():
            pairs = zip(keys, (site, command, *values), strict=True)
            quoted = ",".join(f'{key}="{value.translate(_ESCAPES)}"' for key, value in pairs)
            lines.append(f"gpuprov_{name}{{{quoted}}} {number}")
        return "\n".join(lines) + "\n"

    severities = Counter(finding.severity for finding in report.findings)
    return "".join(
        [
            gauge("report_timestamp_seconds", "When the nodes were read.", "", {(): int(taken)}),
            gauge("exit_status", "0 well, 1 problems, 3 unchecked.", "", {(): report.exit_status}),
            gauge(
                "findings",
                "Findings, each counted once for all its nodes.",
                "severity",
                {(severity,): severities[severity] for severity in get_args(Severity)},
            ),
            gauge("node_status", "0 well, 1 problems, 3 unchecked.", "node", _statuses(report)),
            gauge(
                "node_findings",
                "Findings of one check on one node.",
                "node check severity mendable",
                Counter(_findings(report)),
            ),
            gauge(
                "node_unchecked",
                "A check that could not be made on a node.",
                "node check",
                {(node, u.check): 1 for u in report.unchecked for node in u.nodes or ("",)},
            ),
        ]
    )


def _findings(report: Report) -> Iterator[tuple[str, ...]]:
    for finding in report.findings:
        for node in finding.nodes or ("",):
            yield node, finding.check, finding.severity, str(finding.mendable).lower()


def _statuses(report: Report) -> dict[tuple[str, ...], int]:
    statuses = {node: 0 for passed in report.passed for node in passed.nodes}
    statuses |= {node: 0 for finding in report.findings for node in finding.nodes}
    statuses |= {node: 3 for unchecked in report.unchecked for node in unchecked.nodes}
    statuses |= {node: 1 for f in report.findings if f.severity != "info" for node in f.nodes}
    return {(node,): status for node, status in statuses.items()}
