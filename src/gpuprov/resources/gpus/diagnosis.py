"""All that can be said of a node without running anything on its GPUs."""

from collections.abc import Iterable

from gpuprov.findings import Finding, Outcome
from gpuprov.probe.slurm import SlurmNode
from gpuprov.probe.state import NodeState
from gpuprov.resources.gpus.hardware import check_hardware
from gpuprov.resources.gpus.health import check_health
from gpuprov.site import Site


def check_node(site: Site, node: str, state: NodeState, slurm: SlurmNode | None) -> list[Outcome]:
    """`state` needs the sections HEALTH. A node that is in no class has only its health checked."""
    name = site.class_of.get(node)
    declared = check_hardware(node, name, site.compute[name], state) if name else ()
    return [*declared, *check_health(node, state, slurm, site.has_gres)]


def errors_among(outcomes: Iterable[Outcome]) -> list[Finding]:
    return [o for o in outcomes if isinstance(o, Finding) and o.severity == "error"]
