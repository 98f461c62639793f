"""NVLinks that are down."""

from collections.abc import Iterator, Sequence

from gpuprov.findings import Outcome, Unchecked
from gpuprov.probe.frame import Reading
from gpuprov.probe.gpus import Gpu
from gpuprov.resources.gpus.health.nvidia import RESET
from gpuprov.resources.gpus.health.probe import Links, parse_links
from gpuprov.resources.gpus.health.verdicts import Fault, Verdict, outcomes


def check_nvlink(node: str, cards: Sequence[Gpu], reading: Reading) -> Iterator[Outcome]:
    gpus = parse_links(reading)
    if gpus is None:
        yield Unchecked((node,), "nvidia.nvlink", "`nvidia-smi nvlink --status` did not answer")
    else:
        # MIG turns a GPU's links off.
        split = {index for index, card in enumerate(cards) if card.mig is not None}
        gpus = tuple(gpu for gpu in gpus if gpu.index not in split)
        yield from outcomes(node, "nvidia.nvlink", [(str(g.index), _judge(g, gpus)) for g in gpus])


def _judge(gpu: Links, all_gpus: Sequence[Links]) -> Verdict:
    """Boards leave links unwired, so a GPU is measured against its like in the node."""
    most = max(other.active for other in all_gpus if other.model == gpu.model)
    # A PCIe card's links are all inactive without a bridge, and all active with one.
    on_a_board = "SXM" in gpu.model or any(other.active > 12 for other in all_gpus)
    if not most or not (gpu.active or on_a_board):
        return None
    if gpu.active < most:
        fix = f"{RESET} If links stay down, reseat the bridge or call the vendor."
        return Fault("warning", f"{gpu.active} NVLinks are up", f"{most}, as on its peers", fix)
    return "well"
