"""Probing a node once, and remembering its answers until something changes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from gevent.lock import Semaphore
from pyinfra.api.host import Host

from gpuprov.connectors.shell import Shell
from gpuprov.hardware.lookup import SHIPPED, HardwareTables
from gpuprov.probe.frame import DEFAULT_SECONDS, Reading, Section, probe_script, read_answers
from gpuprov.probe.state import HARDWARE, NodeState
from gpuprov.site.current import recall
from gpuprov.site.locate import HOST_DATA_KEY

_GRACE_SECONDS = 30


@dataclass
class _Memory:
    readings: dict[Section, Reading] = field(default_factory=dict)
    own_operations: set[str | None] = field(default_factory=set)
    foreign_changes: int = 0
    hardware: NodeState | None = None
    asking: Semaphore = field(default_factory=Semaphore)


def observe(host: Host, sections: Iterable[Section]) -> dict[str, Reading]:
    """Readings by section name. Those not remembered are fetched in one round trip.

    Raises RemoteError if the node does not answer.
    """
    sections = list(sections)
    memory = _memory(host)
    with memory.asking:
        _forget_after_foreign_change(host, memory)
        known = {s: memory.readings[s] for s in sections if s in memory.readings}
        if missing := [section for section in sections if section not in known]:
            seconds = host.data.get("gpuprov_probe_timeout", DEFAULT_SECONDS)
            shell = Shell(host, host.current_op_global_arguments or {})
            lines = shell.run(probe_script(missing, seconds), timeout=seconds + _GRACE_SECONDS)
            answers = read_answers(missing, lines)
            known |= {section: answers[section.name] for section in missing}
            memory.readings |= known
    return {section.name: known[section] for section in sections}


def observe_hardware(host: Host) -> NodeState:
    """Parsed once, though every env is judged against it."""
    readings, memory = observe(host, HARDWARE), _memory(host)
    if not memory.hardware or memory.hardware.readings != readings:
        memory.hardware = NodeState(readings, tables_of(host))
    return memory.hardware


def tables_of(host: Host | None) -> HardwareTables:
    """Those of the host's site, or the shipped ones on a plain inventory."""
    path = host.data.get(HOST_DATA_KEY) if host is not None else None
    return recall(path).hardware if path else SHIPPED


def remember(host: Host, sections: Iterable[Section], answers: Mapping[str, Reading]) -> None:
    _memory(host).readings.update({section: answers[section.name] for section in sections})


def forget(host: Host, sections: Iterable[Section]) -> None:
    """Note that the running operation changed these sections, and no others."""
    memory = _memory(host)
    memory.own_operations.add(host.executing_op_hash)
    for section in sections:
        memory.readings.pop(section, None)


def _memory(host: Host) -> _Memory:
    memory: _Memory = host.connector_data.setdefault("gpuprov_probe", _Memory())
    return memory


def _forget_after_foreign_change(host: Host, memory: _Memory) -> None:
    """Another library's operation may have changed anything, a driver included."""
    changes = sum(
        data.operation_meta.executed
        for op_hash, data in host.state.ops[host].items()
        if op_hash not in memory.own_operations
    )
    if changes != memory.foreign_changes:
        memory.foreign_changes = changes
        memory.readings.clear()
