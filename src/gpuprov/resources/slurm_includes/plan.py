"""What the two files should hold. A NodeName that is defined twice stops slurmctld."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from gpuprov.errors import RemoteError
from gpuprov.findings import Finding, sentence
from gpuprov.probe.slurm import SlurmNode
from gpuprov.probe.state import HARDWARE, NodeState
from gpuprov.resources import NodeView
from gpuprov.resources.gpus.hardware import check_hardware, describe
from gpuprov.resources.gpus.identity import bare_gpus, bus_matches, why_unidentified
from gpuprov.resources.slurm_includes.lines import LAYOUT, NodeLines, folded
from gpuprov.resources.slurm_includes.probe import HEADER, OwnFile
from gpuprov.site import Site
from gpuprov.site.nodes import LOCAL

_MEMORY = re.compile(r"RealMemory=(\d+)")
_LEAST_MEMORY_SHARE = 0.9


@dataclass
class Plan:
    settings: dict[str, dict[str, str]]
    """By kind of file, then by node."""
    read: list[NodeLines] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    """Why, for each node that keeps the lines it has, or goes without."""

    def text(self, file: OwnFile) -> str:
        return "\n".join([HEADER, *folded(self.settings[file.kind].items())]) + "\n"


def make_plan(
    site: Site, node: NodeView, conf: OwnFile, gres: OwnFile, slurm: Mapping[str, SlurmNode] | None
) -> Plan:
    """`slurm` has the running slurmctld's nodes, or is None if it could not be asked."""
    lines = {n: text for n, text in conf.settings.items() if n not in conf.defined_elsewhere}
    gpus = {n: text for n, text in gres.settings.items() if n not in conf.defined_elsewhere}
    plan = Plan({conf.kind: lines, gres.kind: gpus})
    if conf.is_included and conf.text is None:
        slurm = {}  # No Slurm command runs until the file is back, so the files alone tell.
    for name in site.class_of:
        is_taken = name in conf.defined_elsewhere or name in (slurm or ())
        if name == LOCAL or (name not in lines and is_taken):
            continue
        if name not in lines and (slurm is None or conf.unread):
            cause = f"{conf.unread[0]} could not be read" if conf.unread else "scontrol failed"
            plan.unread[name] = f"Slurm may have it already, but {cause}"
        elif isinstance(state := _state(site, node, name), str):
            plan.unread[name] = state
        else:
            plan.read.append(each := NodeLines(site, name, state, (slurm or {}).get(name)))
            lines[name] = _with_steady_memory(each.slurm_conf(), lines.get(name, ""), state)
            if not (text := each.gres_conf()):
                gpus.pop(name, None)
            elif not (each.awaits_device_files and name in gpus):
                gpus[name] = text
    for name in [n for n in gpus if n in gres.defined_elsewhere or gres.has_common_gpus]:
        del gpus[name]
    return plan


def _state(site: Site, node: NodeView, name: str) -> NodeState | str:
    """Or else why it gives no lines. Lost GPUs must not pass into Slurm's configuration."""
    peer = node.peer(name)
    if not (peer and peer.has(LAYOUT)):
        return "it is down, or is not in this run"
    try:
        state = NodeState(peer.read([*HARDWARE, LAYOUT]), site.hardware)
    except RemoteError as error:
        return str(error)
    if why := why_unidentified(state):
        return why
    if state.reading(LAYOUT).status != "ok":
        return "its CPUs and device files could not be listed"
    class_name = site.class_of[name]
    spec = site.compute[class_name]
    if bare := bare_gpus(state):
        if spec.gpu and not bus_matches(bare, spec.gpu):
            return f"its PCI bus has {describe(bare)}, unlike class {class_name}"
        return state
    outcomes = check_hardware(name, class_name, spec, state)
    wrong = (o for o in outcomes if isinstance(o, Finding) and o.check.startswith("gpu."))
    return next(map(sentence, wrong), None) or state


def _with_steady_memory(wanted: str, written: str, state: NodeState) -> str:
    """A new kernel leaves a little more or less, which is not worth a restart of Slurm."""
    old, memory = _MEMORY.search(written), state.os.memory_mib or 0
    if old and memory * _LEAST_MEMORY_SHARE <= int(old[1]) <= memory:
        return _MEMORY.sub(old[0], wanted)
    return wanted
