"""What a rollout has to do, and whether it may. Nothing here changes a node."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from gpuprov.concurrency import in_parallel
from gpuprov.connectors.fanout import AT_ONCE
from gpuprov.errors import GpuprovError, RemoteError
from gpuprov.findings import Finding, Report, Unchecked
from gpuprov.resources.driver.compare import Gap, actions_for
from gpuprov.site import Site
from gpuprov.slurm.nodes import SlurmNode, why_unavailable
from gpuprov.workflows.maintenance.drain import is_ours
from gpuprov.workflows.maintenance.forecast import forecast
from gpuprov.workflows.maintenance.node import Maintenance

_LEAVE_OUT = "Mend it, or leave it out with --limit."


@dataclass
class Survey:
    site: Site
    gaps: dict[str, list[Gap]] = field(default_factory=dict)
    """Of the nodes that need work."""
    under_way: set[str] = field(default_factory=set)
    busy: set[str] = field(default_factory=set)
    """Only where there is no scheduler to ask."""
    drivers: dict[str, str] = field(default_factory=dict)
    """What each node that answered has loaded, if anything."""
    report: Report = field(default_factory=Report)
    """An error forbids the rollout."""

    @property
    def nodes(self) -> list[str]:
        return [node for node in self.site.nodes if node in self.gaps]

    def actions(self, node: str) -> tuple[str, ...]:
        before = ["go on where an earlier run stopped"] if node in self.under_way else []
        return (*before, *actions_for(self.gaps[node]))

    def take(self, nodes: Mapping[str, Maintenance], slurm: Mapping[str, SlurmNode]) -> None:
        in_parallel(lambda each: self._look_at(each, slurm.get(each.name)), nodes.values(), AT_ONCE)
        classes = defaultdict(list)
        for node in (node for node in self.nodes if node in self.drivers):
            classes[self.site.class_of[node]].append(node)
        for members in classes.values():
            self.report.add(*forecast(self.site, members, nodes[members[0]].reach))
            # One that is under way may be about to go down, so it is asked in its turn.
            fresh = [nodes[name] for name in members if name not in self.under_way]
            # The first goes alone, so that sudo's password is asked for once.
            in_parallel(partial(self._ask_as_root, is_first=True), fresh[:1])
            in_parallel(partial(self._ask_as_root, is_first=False), fresh[1:], AT_ONCE)

    def _ask_as_root(self, node: Maintenance, is_first: bool) -> None:
        try:
            problems = node.obstacles(looks_up_driver=is_first)
            if not self.site.scheduler and node.occupants():
                self.busy.add(node.name)
        except GpuprovError as error:
            problems = [str(error)]
        self.report.add(*(Finding((node.name,), "install", "error", "", p, "") for p in problems))

    def _look_at(self, node: Maintenance, state: SlurmNode | None) -> None:
        name, where = node.name, (node.name,)
        try:
            setup = node.setup()
        except RemoteError as error:
            self._unreachable(name, state, str(error))
            return
        self.drivers[name] = setup.found.loaded.get(setup.module, "")
        try:
            if setup.found.maintenance or is_ours(state):
                self.gaps[name] = node.gaps()
                self.under_way.add(name)
            elif gaps := node.gaps():
                self.gaps[name] = gaps
        except GpuprovError as error:
            self.report.add(Finding(where, "install", "error", "", str(error), ""))

    def _unreachable(self, name: str, state: SlurmNode | None, cause: str) -> None:
        """Without a scheduler, nothing tells a dead node from one that an earlier run rebooted."""
        if is_ours(state) or not self.site.scheduler:
            self.gaps[name] = []
            self.under_way.add(name)
        elif why := why_unavailable(state):
            self.report.add(Unchecked((name,), "node", f"{why}, so it is left as it is"))
        else:
            self.report.add(Finding((name,), "node", "error", "", cause, _LEAVE_OUT))
