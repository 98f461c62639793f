"""InfiniBand links that are cabled and do not work as they should.

Nothing here is an error, since one node cannot tell which of its ports the jobs need.
"""

import re
from collections.abc import Iterator

from gpuprov.findings import Outcome, Unchecked
from gpuprov.probe.frame import Reading
from gpuprov.probe.infiniband import Port, parse_infiniband
from gpuprov.resources.gpus.health.verdicts import CannotTell, Fault, Verdict, outcomes

RESEAT = "Reseat or replace the cable, and look at the switch's port."

# A link that trains badly falls back on one lane, or on the first generation's speed. Two lanes
# are a split cable, and from NDR on so may one be.
_FALLBACK = re.compile(r"\(1X (?:DDR|QDR|FDR|FDR10|EDR|HDR)\)|\(\d+X(?: SDR)?\)")
# These stop at their highest value, and do not wrap.
_BITS = {
    "symbol_error": 16,
    "port_rcv_errors": 16,
    "link_error_recovery": 8,
    "link_downed": 8,
    "local_link_integrity_errors": 4,
    "excessive_buffer_overrun_errors": 4,
}


def check_infiniband(node: str, reading: Reading | None) -> Iterator[Outcome]:
    if infiniband := parse_infiniband(reading):
        for check, judge in (("infiniband.link", _link), ("infiniband.counters", _counters)):
            verdicts = [(port.name, judge(port)) for port in infiniband.ports]
            yield from outcomes(node, check, verdicts, kind="InfiniBand port")
    elif reading:
        yield Unchecked((node,), "infiniband.link", "/sys/class/infiniband could not be read")


def _link(port: Port) -> Verdict:
    if not port.state:
        return CannotTell("its state could not be read")
    if port.physical_state == "LinkErrorRecovery":
        return Fault("warning", "the link is recovering from errors", "LinkUp", RESEAT)
    if port.state in ("INIT", "ARMED"):
        fix = "Check that a subnet manager runs on this fabric (`sminfo`)."
        return Fault("warning", f"the link is up, but its state is {port.state}", "ACTIVE", fix)
    if not port.is_active:
        return None  # A broken cable looks like none. Drift tells them apart, by the node's peers.
    if _FALLBACK.search(port.rate):
        return Fault("warning", f"the link runs at {port.rate}", "its full rate", RESEAT)
    return "well"


def _counters(port: Port) -> Verdict:
    """A count says nothing without its age, so only drift judges it, by its growth."""
    if full := [name for name, bits in _BITS.items() if port.errors.get(name) == 2**bits - 1]:
        fix = "Clear the port's counters (`perfquery -R`), so that drift can see new errors."
        return Fault("info", f"{', '.join(full)} can count no higher", "", fix)
    return "well" if port.errors else None
