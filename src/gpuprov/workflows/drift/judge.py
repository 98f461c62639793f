"""From a snapshot to a report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property

from gpuprov.envs.targets import class_target
from gpuprov.findings import Finding, Outcome, Passed, Report, Unchecked
from gpuprov.hardware.target import Target
from gpuprov.resources.root.probe import parse_installed
from gpuprov.site import Site
from gpuprov.workflows.drift.accepting import with_accepted
from gpuprov.workflows.drift.declared import check_declared
from gpuprov.workflows.drift.identical import IdenticalNodes, group_identical
from gpuprov.workflows.drift.past import check_past
from gpuprov.workflows.drift.peers import Voters, check_peers
from gpuprov.workflows.drift.snapshot import Readings, Snapshot
from gpuprov.workflows.drift.software import Software
from gpuprov.workflows.drift.traits import Traits, root_traits


class Drift:
    def __init__(self, site: Site, snapshot: Snapshot) -> None:
        self.site, self.snapshot = site, snapshot
        self._groups = group_identical(site, snapshot)
        self._group_of = {node: alike for alike in self._groups for node in alike.nodes}

    def report(self, nodes: Sequence[str], since: Snapshot | None = None) -> Report:
        """For some of the site's nodes. A shared root concerns them whichever node read it."""
        report, wanted = Report(), set(nodes)
        earlier = Drift(self.site, since) if since else None
        for node in nodes:
            if node not in self.snapshot.answers:
                reason = self.snapshot.unreached.get(node, "it is not in the snapshot")
                report.add(Unchecked((node,), "node", reason))
        for outcome in self._nodes(earlier):
            if kept := tuple(node for node in outcome.nodes if node in wanted):
                report.add(replace(outcome, nodes=kept))
        report.add(*self._roots(wanted, earlier))
        today = date.fromtimestamp(self.snapshot.taken)
        report.findings = list(with_accepted(self.site, report.findings, today))
        return report

    @cached_property
    def targets(self) -> dict[str, Target]:
        """Each class as declared, and for the rest as seen."""
        return {name: class_target(spec, self._seen) for name, spec in self.site.compute.items()}

    def _nodes(self, earlier: "Drift | None") -> Iterator[Outcome]:
        site = self.site
        roots = (alike.state.readings.get("root") for alike in self._groups)
        root_exists = any(reading and reading.status == "ok" for reading in roots)
        declared_mounts = {f"mount {path}" for path in site.filesystems}
        voters = defaultdict(list)
        for alike in self._groups:
            outcomes = list(check_declared(site, self.snapshot, alike, root_exists))
            yield from (replace(outcome, nodes=alike.nodes) for outcome in outcomes)
            if alike.class_name:
                at_odds = {outcome.check for outcome in outcomes if isinstance(outcome, Finding)}
                abstain = at_odds | declared_mounts
                voters[alike.class_name].append(Voters(alike.nodes, alike.traits, abstain))
        for class_name, members in voters.items():
            yield from check_peers(class_name, members)
        if earlier:
            yield from check_past(self._traits(), earlier._traits(), earlier.snapshot.taken)

    def _roots(self, wanted: set[str], earlier: "Drift | None") -> Iterator[Outcome]:
        site, answers = self.site, self.snapshot.answers
        software = Software(site, self._seen, self.snapshot.deep)
        for node in self._readers:
            if not site.is_shared and node not in wanted:
                continue
            yield from software.outcomes(node, answers[node], self._witnesses(node, wanted))
            if earlier:
                now, then = self._root_traits(node), earlier._root_traits(node)
                changes = check_past(now, then, earlier.snapshot.taken)
                yield from (change for change in changes if not isinstance(change, Passed))

    @cached_property
    def _readers(self) -> list[str]:
        """One node for each root."""
        site, answers = self.site, self.snapshot.answers
        readers = [node for node in site.nodes if "installed" in answers.get(node, ())]
        return readers[:1] if site.is_shared else [n for n in readers if n in site.class_of]

    def _witnesses(self, reader: str, wanted: set[str]) -> dict[str, Readings]:
        """For the architectures of the wanted nodes. A login node alone stands for all."""
        site, answers = self.site, self.snapshot.answers
        if not site.is_shared:
            return {site.arch_of(site.class_of[reader]): answers[reader]}
        archs = [arch for arch in site.archs if not wanted.isdisjoint(site.nodes_of(arch))]
        return {
            arch: next((answers[node] for node in site.nodes_of(arch) if node in answers), {})
            for arch in archs or site.archs
        }

    def _seen(self, nodes: Sequence[str]) -> list[Target]:
        groups: list[IdenticalNodes] = [
            self._group_of[node] for node in nodes if node in self._group_of
        ]
        return list(dict.fromkeys(alike.state.target for alike in groups))

    def _traits(self) -> dict[str, Traits]:
        return {node: alike.traits for node, alike in self._group_of.items()}

    def _root_traits(self, node: str) -> dict[str, Traits]:
        """Of the root that a node sees, if it was read."""
        reader = self._readers[0] if self.site.is_shared and self._readers else node
        reading = self.snapshot.answers.get(reader, {}).get("installed")
        return {node: root_traits(parse_installed(reading))} if reading else {}
