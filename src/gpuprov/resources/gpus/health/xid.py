"""Xid errors in the kernel's log."""

import tomllib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from gpuprov.findings import Finding, Outcome, Passed, Severity, Unchecked
from gpuprov.probe.frame import Reading
from gpuprov.resources.gpus.health.probe import Xid, parse_xids

_CHECK = "nvidia.xid"
_DAY = 24 * 3600
_MILDER: dict[Severity, Severity] = {"error": "warning", "warning": "info", "info": "info"}


def check_xids(node: str, reading: Reading) -> Iterator[Outcome]:
    xids = parse_xids(reading)
    if xids is None:
        yield Unchecked((node,), _CHECK, "this user cannot read the kernel's log")
    elif not xids:
        yield Passed((node,), _CHECK)
    else:
        latest = {(xid.bus, xid.code): xid for xid in xids}
        yield from (_finding(node, xid) for xid in latest.values())


@cache
def _groups() -> Any:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))["xids"]


def _finding(node: str, xid: Xid) -> Finding:
    group = next((g for g in _groups() if str(xid.code) in g["events"]), None)
    severity: Severity = group["severity"] if group else "warning"
    fix = group["fix"] if group else "Look it up in NVIDIA's Xid catalogue."
    actual = f"GPU {xid.bus}: Xid {xid.code}" if xid.bus else f"Xid {xid.code}"
    if group:
        actual += f", {group['events'][str(xid.code)]}"
    # The log outlives a reset, which may have cured the GPU since.
    if (xid.age_seconds or 0) > _DAY:
        severity, actual = _MILDER[severity], f"{actual}, more than a day ago"
    return Finding((node,), _CHECK, severity, "no Xid", actual, fix)
