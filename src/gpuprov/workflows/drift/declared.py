"""One node against the site file, leaving aside what is under the root."""

from collections.abc import Iterator

from gpuprov.checks import accounts
from gpuprov.checks.installed import check_profile
from gpuprov.findings import Finding, Outcome, Passed, Unchecked
from gpuprov.probe.frame import Reading
from gpuprov.probe.mounts import MOUNTS
from gpuprov.probe.parts import first_line
from gpuprov.probe.state import SYSTEM, TOOLKITS
from gpuprov.resources.gpus.hardware import check_hardware
from gpuprov.resources.gpus.scheduler import check_slurm
from gpuprov.resources.profiles.probe import parse_profile
from gpuprov.resources.profiles.script import profiles_on
from gpuprov.resources.storage import resource as storage
from gpuprov.site import Site
from gpuprov.site.nodes import LOCAL, NodeClass
from gpuprov.workflows.drift.identical import IdenticalNodes
from gpuprov.workflows.drift.snapshot import Snapshot


def check_declared(
    site: Site, snapshot: Snapshot, alike: IdenticalNodes, root_exists: bool
) -> Iterator[Outcome]:
    """The outcomes name the first of the nodes, and hold for all."""
    node, readings = alike.nodes[0], alike.state.readings
    yield Passed((node,), "node")
    for section in (SYSTEM, TOOLKITS, MOUNTS):
        if (reading := readings.get(section.name)) and reading.status != "ok":
            yield Unchecked((node,), section.name, _trouble(reading))
    if "root" in readings:
        yield from _sees_root(site, node, readings["root"], root_exists)
    for check, part in (("accounts", accounts), ("storage", storage)):
        if all(section.name in readings for section in part.sections(site, node, snapshot.answers)):
            yield from part.outcomes(site, node, readings, snapshot.answers)
        else:
            yield Unchecked((node,), check, "the site file has changed since the snapshot")
    if alike.class_name:
        yield from _compute_node(site, snapshot, alike, alike.class_name)
    else:
        yield from _server_hardware(site, node, alike)


def _compute_node(
    site: Site, snapshot: Snapshot, alike: IdenticalNodes, class_name: str
) -> Iterator[Outcome]:
    node, state = alike.nodes[0], alike.state
    yield from check_hardware(node, class_name, site.compute[class_name], state)
    for name in profiles_on(site, site.arch_of(class_name)):
        if reading := state.readings.get(f"profile {name}"):
            finding = check_profile(node, name, parse_profile(reading))
            yield finding or Passed((node,), f"profile {name}")
    if site.scheduler and node != LOCAL:
        if snapshot.slurm:
            yield from check_slurm(site, node, state, alike.slurm)
        else:
            reason = "scontrol is missing, or did not answer. See scheduler.path."
            yield Unchecked((node,), "slurm", reason)


def _server_hardware(site: Site, node: str, alike: IdenticalNodes) -> Iterator[Outcome]:
    """Login and storage nodes declare a CPU and a glibc at most, and are not asked for GPUs."""
    for name, group in (("login", site.login), ("storage", site.storage)):
        if group and node in group.nodes:
            spec = NodeClass(nodes=(node,), cpu=group.cpu, glibc=group.glibc)
            outcomes = check_hardware(node, name, spec, alike.state)
            yield from (outcome for outcome in outcomes if outcome.check in ("cpu", "glibc"))


def _sees_root(site: Site, node: str, reading: Reading, exists: bool) -> Iterator[Outcome]:
    """A root that no node sees is one finding, made where it is read."""
    if reading.status == "ok":
        yield Passed((node,), "root")
    elif reading.status == "timeout" or exists:
        actual = f"{site.root} cannot be read on this node: {_trouble(reading)}"
        yield Finding((node,), "root", "error", "the shared root", actual, "Check the mount.")


def _trouble(reading: Reading) -> str:
    if reading.status == "timeout":
        return "no answer in time. Is a mount stale?"
    return first_line(reading.text).rpartition(": ")[2] or "it failed without a word"
