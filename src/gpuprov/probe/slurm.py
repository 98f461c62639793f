"""The probe section that asks Slurm about its nodes."""

from gpuprov.probe.frame import Reading, Section
from gpuprov.slurm.nodes import SlurmNode as SlurmNode
from gpuprov.slurm.nodes import parse_scontrol


def nodes_section(path: str | None = None, node: str = "") -> Section:
    """Of every node, or of `node` alone. `path` is the folder of Slurm's commands."""
    return Section.from_file("slurm-nodes", path=path or "", node=node)


def parse_nodes(reading: Reading) -> dict[str, SlurmNode]:
    """By name. Empty unless the reading's status is `ok`."""
    return parse_scontrol(reading.text) if reading.status == "ok" else {}
