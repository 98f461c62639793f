"""Which nodes a build may run on."""

from gpuprov.connectors import skip_reason
from gpuprov.errors import GpuprovError
from gpuprov.facts.observe import observe
from gpuprov.findings import Finding
from gpuprov.operations.scope import Scope, hardware_of
from gpuprov.probe.slurm import nodes_section, parse_nodes
from gpuprov.resources.gpus.hardware import check_hardware
from gpuprov.site.nodes import LOCAL, fold


def usable_nodes(scope: Scope, arch: str) -> list[str]:
    """Healthy nodes if there are any. Empty where Slurm has every node down."""
    site, nodes = scope.site, scope.site.nodes_of(arch)
    if site.scheduler is None or LOCAL in nodes:
        witness = scope.witness(arch)
        if witness is None:
            raise GpuprovError(f"none of its nodes, {fold(nodes)}, can be reached")
        return [witness.name.rpartition("/")[2]]
    section = nodes_section(site.scheduler.path)
    slurm = parse_nodes(observe(scope.host, [section])[section.name])
    # A node that is only powered off will do: Slurm wakes it for the job.
    up = [n for n in nodes if n not in slurm or slurm[n].is_powered_off or not slurm[n].is_down]
    return [node for node in up if not _is_faulty(scope, node)] or up


def _is_faulty(scope: Scope, node: str) -> bool:
    host, name = scope.host.inventory.hosts[node], scope.site.class_of[node]
    if not host.state.is_host_in_limit(host) or skip_reason(host):
        return False
    state = hardware_of(host) if scope.hosts([node]) else None
    outcomes = check_hardware(node, name, scope.site.compute[name], state) if state else ()
    return not state or any(isinstance(o, Finding) and o.severity == "error" for o in outcomes)
