"""The probe section that asks Slurm about its nodes."""

from gpuprov.probe.frame import Reading, Section
from gpuprov.site.scheduler import Scheduler
from gpuprov.slurm.nodes import SlurmNode as SlurmNode
from gpuprov.slurm.nodes import parse_scontrol


def nodes_section(path: str | None = None, node: str = "", cluster: str | None = None) -> Section:
    """Of every node, or of `node` alone. `path` is the folder of Slurm's commands."""
    return Section.from_file("slurm-nodes", path=path or "", node=node, cluster=cluster or "")


def site_nodes_section(scheduler: Scheduler) -> Section:
    return nodes_section(scheduler.path, cluster=scheduler.cluster)


def parse_nodes(reading: Reading) -> dict[str, SlurmNode]:
    """By name. Empty unless the reading's status is `ok`."""
    return parse_scontrol(reading.text) if reading.status == "ok" else {}
