"""The GPUs that Slurm offers, against those that the node has."""

import re
from collections.abc import Iterator, Sequence

from gpuprov.findings import Difference, Outcome, Passed, Severity, Unchecked
from gpuprov.probe.gpus import Gpu, cards_among, devices_among
from gpuprov.probe.state import NodeState
from gpuprov.resources.gpus.hardware import describe
from gpuprov.slurm.nodes import Gres, SlurmNode

_CHECK = "slurm.gres"
_FIX = "Correct the node's Gres in slurm.conf and gres.conf, unless the hardware is at fault."
NO_GRES = "If GPUs are no gres at this site, set `scheduler: {gpu_request: none}`."


def check_gres(node: str, state: NodeState, slurm: SlurmNode) -> Iterator[Outcome]:
    stack = state.stack()
    if not slurm.gpus and not stack.gpus:
        return
    offers_mig = any(re.search(r"\dg\.\d+gb", gres.type or "") for gres in slurm.gpus)
    if stack.status not in ("ok", "absent"):
        yield Unchecked((node,), _CHECK, "the GPUs cannot be counted without their driver")
    elif offers_mig and any(gpu.hidden for gpu in stack.gpus):
        yield Unchecked((node,), _CHECK, "the MIG devices of hidden GPUs cannot be counted")
    else:
        found = [*_count(node, slurm.gpus, stack.gpus), *_types(node, slurm.gpus, state)]
        yield from found or [Passed((node,), _CHECK)]


def _count(node: str, offered: Sequence[Gres], gpus: Sequence[Gpu]) -> Iterator[Outcome]:
    """Slurm counts MIG devices, and either the cards or the partitions of AMD GPUs."""
    wanted = sum(gres.count for gres in offered)
    present = devices_among(gpus)
    by_card = all(gpu.mig is None for gpu in gpus) and wanted == cards_among(gpus)
    if wanted != present and not by_card:
        severity: Severity = "error" if wanted > present else "warning"
        yield _differs(node, severity, "GPU count", str(present), str(wanted))


def _types(node: str, offered: Sequence[Gres], state: NodeState) -> Iterator[Outcome]:
    """A type is the site's own word, so only one that names a known card can be wrong."""
    named = [gpu for gpu in state.stack().gpus if gpu.model]
    for gres in offered:
        card = state.tables.find_card(gres.type or "")
        if card and named and not any(gpu.is_model(card.model, state.tables) for gpu in named):
            severity: Severity = "warning" if any(g.arch == card.arch for g in named) else "error"
            yield _differs(node, severity, "the node has", describe(named), str(gres.type))


def _differs(node: str, severity: Severity, subject: str, actual: str, wanted: str) -> Difference:
    fix = f"{_FIX} {NO_GRES}" if wanted == "0" else _FIX
    return Difference(
        (node,), _CHECK, severity, wanted, actual, fix, subject=subject, wanted_by="Slurm's gres"
    )
