"""The lines of slurm.conf and gres.conf that `discover` prints for new nodes."""

from collections.abc import Sequence

from gpuprov.discovery.found import Found
from gpuprov.resources.slurm_includes.lines import NodeLines, folded, partition_advice
from gpuprov.site import Site
from gpuprov.site.nodes import fold


def slurm_conf(site: Site, nodes: Sequence[Found]) -> list[str]:
    """`site` lists the nodes. Those that were not read get no line."""
    read = _read(site, nodes)
    lines = folded((n.name, n.slurm_conf(n.slurm.features if n.slurm else ())) for n in read)
    return [*lines, *(f"# {advice}" for advice in partition_advice(read))]


def gres_conf(site: Site, nodes: Sequence[Found]) -> list[str]:
    read = _read(site, nodes)
    lines = folded((node.name, text) for node in read if (text := node.gres_conf()))
    if waiting := fold(node.name for node in read if node.awaits_device_files):
        lines.append(f"# If Slurm lacks rsmi, discover {waiting} again once amdgpu is installed")
    return lines


def _read(site: Site, nodes: Sequence[Found]) -> list[NodeLines]:
    return [NodeLines(site, node.name, node.state, node.slurm) for node in nodes if node.state]
