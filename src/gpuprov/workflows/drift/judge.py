"""From a snapshot to a report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property

from gpuprov.envs.targets import class_target
from gpuprov.findings import Finding, Outcome, Passed, Report, Unchecked
from gpuprov.hardware.target import Target
from gpuprov.probe.infiniband import INFINIBAND
from gpuprov.probe.mounts import MOUNTS
from gpuprov.probe.parts import failure_of
from gpuprov.probe.state import SYSTEM, TOOLKITS
from gpuprov.resources import registry
from gpuprov.resources.gpus.scheduler import check_slurm
from gpuprov.resources.recorded import RecordedNode
from gpuprov.resources.root.probe import parse_installed
from gpuprov.resources.root.resource import UnderRoot
from gpuprov.site import Site
from gpuprov.site.nodes import LOCAL
from gpuprov.topology import Topology
from gpuprov.workflows.drift.accepting import with_accepted
from gpuprov.workflows.drift.counters import check_counters
from gpuprov.workflows.drift.identical import IdenticalNodes, group_identical
from gpuprov.workflows.drift.past import check_past
from gpuprov.workflows.drift.peers import Voters, check_peers
from gpuprov.workflows.drift.snapshot import Snapshot
from gpuprov.workflows.drift.traits import Traits, root_traits


class Drift:
    def __init__(self, site: Site, snapshot: Snapshot) -> None:
        self.site, self.snapshot = site, snapshot
        self._groups = group_identical(site, snapshot)
        states = {node: group.state for group in self._groups for node in group.nodes}
        self._recorded = RecordedNode("", states)
        self._root_readers = [n for n in states if "installed" in snapshot.answers[n]]

    def report(self, nodes: Sequence[str], since: Snapshot | None = None) -> Report:
        """For some of the site's nodes. A shared root concerns them whichever node read it."""
        report, wanted, answers = Report(), set(nodes), self.snapshot.answers
        topology = Topology(
            self.site, answers.__contains__, wanted.__contains__, all_represent=True
        )
        earlier = Drift(self.site, since) if since else None
        for node in nodes:
            if node not in answers:
                reason = self.snapshot.unreached.get(node, "it is not in the snapshot")
                report.add(Unchecked((node,), "node", reason))
        for outcome in self._nodes(topology, earlier):
            if kept := tuple(node for node in outcome.nodes if node in wanted):
                report.add(replace(outcome, nodes=kept))
        for node in filter(topology.installs, answers if self._root_readers else ()):
            if self.site.is_shared or node in wanted:
                report.add(*self._root(topology, node, earlier))
        today = date.fromtimestamp(self.snapshot.taken)
        report.findings = list(with_accepted(self.site, report.findings, today))
        return report

    @cached_property
    def targets(self) -> dict[str, Target]:
        """Each class as declared, and for the rest as seen."""
        observe = self._recorded.observe
        return {name: class_target(spec, observe) for name, spec in self.site.compute.items()}

    def _declared(self, topology: Topology, name: str, under_root: bool) -> list[Outcome]:
        """A node against the site file, by the comparisons that the deploy acts on."""
        node, resources = replace(self._recorded, name=name), registry.wanted(topology, name)
        chosen = (each for each in resources if isinstance(each, UnderRoot) == under_root)
        return [outcome for resource in chosen for outcome in resource.report(node)]

    def _nodes(self, topology: Topology, earlier: "Drift | None") -> Iterator[Outcome]:
        declared_mounts = {f"mount {path}" for path in self.site.filesystems}
        voters = defaultdict(list)
        for group in self._groups:
            outcomes = [*self._declared(topology, group.nodes[0], False), *self._unmanaged(group)]
            yield from (replace(outcome, nodes=group.nodes) for outcome in outcomes)
            if group.class_name:
                at_odds = {outcome.check for outcome in outcomes if isinstance(outcome, Finding)}
                abstain = at_odds | declared_mounts
                voters[group.class_name].append(Voters(group.nodes, group.traits, abstain))
        for class_name, members in voters.items():
            yield from check_peers(class_name, members)
        if earlier:
            yield from check_past(self._traits(), earlier._traits(), earlier.snapshot.taken)
            for node, readings in self.snapshot.answers.items():
                yield from check_counters(node, readings, earlier.snapshot.answers.get(node, {}))

    def _unmanaged(self, group: IdenticalNodes) -> Iterator[Outcome]:
        """What is no resource: whether the node could be read, and what Slurm offers of it."""
        node, state = group.nodes[0], group.state
        yield Passed((node,), "node")
        for section in (SYSTEM, TOOLKITS, MOUNTS, INFINIBAND):
            if (reading := state.readings.get(section.name)) and reading.status != "ok":
                yield Unchecked((node,), section.name, failure_of(reading))
        if group.class_name and self.site.scheduler and node != LOCAL:
            if self.snapshot.slurm:
                yield from check_slurm(self.site, node, state, group.slurm)
            else:
                reason = "scontrol is missing, or did not answer. See scheduler.path."
                yield Unchecked((node,), "slurm", reason)

    def _root(self, topology: Topology, node: str, earlier: "Drift | None") -> Iterator[Outcome]:
        outcomes = self._declared(topology, node, True)
        # All the files pass as one check, though several resources own them.
        differs = any(outcome.check.startswith("file ") for outcome in outcomes)
        yield from (outcome for outcome in outcomes if not (differs and outcome.check == "file"))
        if earlier:
            now, then = self._root_traits(node), earlier._root_traits(node)
            changes = check_past(now, then, earlier.snapshot.taken)
            yield from (change for change in changes if not isinstance(change, Passed))

    def _traits(self) -> dict[str, Traits]:
        return {node: group.traits for group in self._groups for node in group.nodes}

    def _root_traits(self, node: str) -> dict[str, Traits]:
        """Of the root that a node sees, if it was read."""
        reader = self._root_readers[0] if self.site.is_shared and self._root_readers else node
        reading = self.snapshot.answers.get(reader, {}).get("installed")
        return {node: root_traits(parse_installed(reading))} if reading else {}
