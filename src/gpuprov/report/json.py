"""A report for programs."""

import json
from dataclasses import asdict, fields

from gpuprov.findings import Finding, Measurement, Report
from gpuprov.hardware.measures import MEASURES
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
        "measurements": [_measurement(each) for each in report.measurements],
    }
    return json.dumps(document, indent=2)


def _measurement(figure: Measurement) -> dict[str, object]:
    values = {key.removesuffix("_name"): value for key, value in asdict(figure).items()}
    return values | {"unit": MEASURES[figure.measure].unit}
