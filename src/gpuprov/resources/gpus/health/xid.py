"""Xid and SXid errors in the kernel's log."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gpuprov.findings import Finding, Outcome, Passed, Severity, Unchecked
from gpuprov.probe.frame import Reading
from gpuprov.resources.gpus.health.probe import Xid, parse_xids
from gpuprov.resources.gpus.health.xid_table import Meaning, meaning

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
        repeats = defaultdict(list)
        for xid in xids:
            repeats[meaning(xid)].append(xid)
        yield from (_finding(node, what, alike) for what, alike in repeats.items())


def _finding(node: str, what: Meaning, repeats: Sequence[Xid]) -> Finding:
    severity, actual = what.severity, what.text
    if len(repeats) > 1:
        actual += f", logged {len(repeats)} times"
    # The log outlives a reset, which may have cured the GPU since.
    if (repeats[-1].age_seconds or 0) > _DAY:
        severity, actual = _MILDER[severity], f"{actual}, more than a day ago"
    return Finding((node,), _CHECK, severity, "no Xid", actual, what.fix)
