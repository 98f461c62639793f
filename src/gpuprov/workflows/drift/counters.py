"""InfiniBand error counters against an earlier snapshot."""

from collections.abc import Iterator

from gpuprov.findings import Finding, Outcome, Passed, Severity
from gpuprov.probe.frame import Readings
from gpuprov.probe.infiniband import INFINIBAND, parse_infiniband
from gpuprov.resources.gpus.health.infiniband import RESEAT

_CHECK = "past infiniband.errors"
# A sound link flips a bit now and then; 10 is from ibqueryerrors' sample thresholds. The other
# counters count failures of the link.
_TOLERATED = {"symbol_error": 10, "port_rcv_errors": 10}


def check_counters(node: str, now: Readings, then: Readings) -> Iterator[Outcome]:
    new, old = (parse_infiniband(each.get(INFINIBAND.name)) for each in (now, then))
    # A reboot clears the counters, and bringing the link up again adds to them.
    if not new or not old or new.boot_id != old.boot_id:
        return
    before = {port.name: port.errors for port in old.ports}
    growth = {
        port.name: {name: n - earlier[name] for name, n in port.errors.items() if name in earlier}
        for port in new.ports
        if (earlier := before.get(port.name))
    }
    findings = [
        _finding(node, port, grown)
        for port, counts in growth.items()
        if (grown := {name: count for name, count in counts.items() if count > 0})
    ]
    yield from findings
    if any(growth.values()) and not findings:
        yield Passed((node,), _CHECK)


def _finding(node: str, port: str, grown: dict[str, int]) -> Finding:
    matters = any(count > _TOLERATED.get(name, 0) for name, count in grown.items())
    severity: Severity = "warning" if matters else "info"
    counts = ", ".join(f"{name} grew by {count}" for name, count in grown.items())
    fix = RESEAT if matters else "Nothing, unless they come faster."
    expected = "no errors since the snapshot"
    return Finding((node,), _CHECK, severity, expected, f"InfiniBand port {port}: {counts}", fix)
