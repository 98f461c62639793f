"""Xid and SXid errors in the kernel's log."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gpuprov.findings import Finding, Outcome, Passed, Severity, Unchecked
from gpuprov.probe.frame import Reading
from gpuprov.probe.slurm import SlurmNode
from gpuprov.resources.gpus.health.probe import Xid, parse_xids
from gpuprov.resources.gpus.health.repairs import Repairs
from gpuprov.resources.gpus.health.xid_table import meaning

_CHECK = "nvidia.xid"
_DAY = 24 * 3600
_MILDER: dict[Severity, Severity] = {"error": "warning", "warning": "info", "info": "info"}


def check_xids(node: str, reading: Reading, slurm: SlurmNode | None = None) -> Iterator[Outcome]:
    xids = parse_xids(reading)
    if xids is None:
        yield Unchecked((node,), _CHECK, "this user cannot read the kernel's log")
    elif not xids:
        yield Passed((node,), _CHECK)
    else:
        repairs, repeats = Repairs.read(reading).given(slurm), defaultdict(list)
        for xid in xids:
            repeats[meaning(xid), repairs.covers(xid)].append(xid)
        yield from (_finding(node, alike, repairs) for alike in repeats.values())


def severity_now(xid: Xid, repairs: Repairs) -> Severity:
    if repairs.covers(xid):
        return "info"
    severity = meaning(xid).severity
    # A reset that nobody recorded may have cured the GPU since.
    is_stale = _is_old(xid) and not (severity == "error" and repairs.awaits(xid))
    return _MILDER[severity] if is_stale else severity


def _is_old(xid: Xid) -> bool:
    return (xid.age_seconds or 0) > _DAY


def _finding(node: str, repeats: Sequence[Xid], repairs: Repairs) -> Finding:
    latest = repeats[-1]
    what = meaning(latest)
    actual, fix = what.text, what.fix
    if len(repeats) > 1:
        actual += f", logged {len(repeats)} times"
    if repairs.covers(latest):
        actual, fix = f"{actual}, before its repair", "Nothing, unless it comes back."
    elif _is_old(latest):
        actual += ", more than a day ago"
    return Finding((node,), _CHECK, severity_now(latest, repairs), "no Xid", actual, fix)
