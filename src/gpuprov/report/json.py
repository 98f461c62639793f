"""A report for programs."""

import json
from dataclasses import asdict, fields

from gpuprov.findings import Finding, Report
from gpuprov.report.folding import folded

SCHEMA = 1


def render(report: Report) -> str:
    report = folded(report)
    keys = [field.name for field in fields(Finding)]
    document = {
        "schema": SCHEMA,
        "findings": [{key: getattr(finding, key) for key in keys} for finding in report.findings],
        "unchecked": [asdict(unchecked) for unchecked in report.unchecked],
        "passed": [asdict(passed) for passed in report.passed],
    }
    return json.dumps(document, indent=2)
