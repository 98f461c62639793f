"""Taking this node out of service for a fault, and only once for each Xid."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from gpuprov.errors import GpuprovError
from gpuprov.findings import Finding, printable, sentence
from gpuprov.probe.frame import Reading
from gpuprov.probe.slurm import SlurmNode
from gpuprov.resources.gpus.health.probe import parse_xids
from gpuprov.resources.gpus.health.repairs import Repairs
from gpuprov.resources.gpus.health.xid import severity_now
from gpuprov.slurm import SlurmError
from gpuprov.slurm.client import Slurm

_DRAIN_SECONDS = 15
_REASON_LENGTH = 200
_OURS = "gpuprov: "


def reason_for(faults: Sequence[Finding]) -> str:
    first = printable(f"{_OURS}{faults[0].check}: {sentence(faults[0])}")
    more = f"; and {len(faults) - 1} more, which gpu_health lists" if faults[1:] else ""
    return first[: _REASON_LENGTH - len(more)] + more


def drain_node(client: Slurm, name: str, reason: str) -> None:
    update = [f"NodeName={name}", "State=DRAIN", f"Reason={reason}"]
    try:
        client.run("scontrol", "update", *update, seconds=_DRAIN_SECONDS)
    except (SlurmError, OSError) as error:
        raise GpuprovError(f"{name} could not be drained: {error}", reason) from None


def respond(
    faults: Sequence[Finding],
    kernel_log: Reading,
    slurm: SlurmNode | None,
    drain: Callable[[str], None] | None,
) -> Repairs:
    """Drain the node, unless that is left to NHC. Returns the record to keep.

    Only a drain whose reason points here is one for the Xids. Whoever drained the node for
    something else may resume it without having heard of them.
    """
    repairs = Repairs.read(kernel_log).given(slurm)
    xids = parse_xids(kernel_log) or ()
    errors = [x.logged for x in xids if x.logged and severity_now(x, repairs) == "error"]
    has_news = any(logged > repairs.drained_until for logged in errors)
    reason = (slurm.reason or "") if slurm and "DRAIN" in slurm.state else None
    # NHC's reason quotes the command that failed.
    is_for_xids = reason is not None and reason.startswith("NHC:") and "--nhc" in reason
    if drain and faults and (reason is None or (has_news and reason.startswith(_OURS))):
        drain(reason_for(faults))
        is_for_xids = True
    if errors and repairs.first_error is None:
        repairs = replace(repairs, first_error=min(errors))
    return (
        replace(repairs, drained_until=_latest(kernel_log)) if errors and is_for_xids else repairs
    )


def all_repaired(kernel_log: Reading) -> Repairs:
    if kernel_log.status != "ok":
        raise GpuprovError("--repaired: the kernel's log cannot be read. Run it as root.")
    return replace(Repairs.read(kernel_log), repaired_until=_latest(kernel_log))


def _latest(kernel_log: Reading) -> float:
    return max((xid.logged or -1.0 for xid in parse_xids(kernel_log) or ()), default=-1.0)
