"""Bringing a live cluster to its declared drivers, a wave at a time."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial

from gpuprov.concurrency import in_parallel
from gpuprov.errors import GpuprovError, RemoteError
from gpuprov.findings import Finding, Report
from gpuprov.fleet import Fleet
from gpuprov.probe.state import HARDWARE
from gpuprov.resources.envs.oldest_driver import OldestDrivers
from gpuprov.resources.gpus.diagnosis import errors_among
from gpuprov.workflows.maintenance.drain import others_reason
from gpuprov.workflows.maintenance.forecast import forecast
from gpuprov.workflows.maintenance.lease import Lease, on_node, places
from gpuprov.workflows.maintenance.node import Maintenance
from gpuprov.workflows.maintenance.proof import describe
from gpuprov.workflows.maintenance.slurm import SlurmControl, is_busy
from gpuprov.workflows.maintenance.survey import Survey
from gpuprov.workflows.maintenance.waves import Standing, all_waves, next_wave

Show = Callable[[str, str], None]
"""Is given a node and its phase."""

_POWER_SAVING = (
    "Slurm's power saving may switch a drained node off in the middle of its change.",
    "Set SuspendExcStates=DRAIN, or list the nodes in SuspendExcNodes for now.",
)


class Rollout:
    def __init__(self, fleet: Fleet, nodes: Sequence[str], batch: int) -> None:
        self._site, self._fleet, self._batch = fleet.site, fleet, batch
        self._show: Show = lambda _node, _phase: None
        self._slurm = SlurmControl(fleet.site, fleet.node)
        self._nodes = {
            name: Maintenance(fleet.site, name, fleet.node, self._slurm, partial(self._enter, name))
            for name in nodes
        }
        self._lease = Lease(fleet.node, [], print)
        self._failures = Report()
        self._phases: dict[str, str] = {}
        self._oldest: OldestDrivers | None = None
        self.survey = Survey(fleet.site)
        self.done: list[str] = []
        fleet.try_when_down(fleet.site.with_install)

    def locked(self, say: Callable[[str], None]) -> AbstractContextManager[None]:
        """Look and run within it, or what was seen may be another rollout's work."""
        site, reach = self._site, self._fleet.node
        at = places(site, reach, sorted(site.with_install))
        if not at[0].as_root:
            self._oldest = OldestDrivers(site, partial(reach, at[0].node))
        self._lease = Lease(reach, at, say)
        return self._lease.held()

    def look(self) -> Survey:
        self.survey.take(self._nodes, self._slurm.nodes())
        for name in self.survey.under_way & self.survey.drivers.keys():  # It may be gpu_node.py's.
            with suppress(RemoteError):
                self._lease.require_free(on_node(name))
        if self.survey.nodes and self._slurm.powers_off_drained_nodes():
            self.survey.report.add(Finding((), "slurm", "warning", "", *_POWER_SAVING))
        return self.survey

    def waves(self) -> list[list[str]]:
        return list(all_waves(self._site, self.survey.nodes, self._batch, self._standing()))

    def run(self, show: Show) -> Report:
        """What failed, and what the proofs remarked. It stops after a wave with a failure."""
        self._show = show
        if self._oldest:
            self._oldest.update(self._drivers_of_whole_classes())
        while not self._failures.findings and (left := self.left):
            wave = next_wave(self._site, left, self.done, self._batch, self._standing())
            in_parallel(self._maintain, wave)
        compute, class_of = self._site.compute, self._site.class_of
        with suppress(RemoteError):  # It then only errs towards older drivers.
            if self._oldest:
                self._oldest.update({n: compute[class_of[n]].driver or "" for n in self.done})
        self._failures.add(*(each for name in self.done for each in self._nodes[name].remarks))
        return self._failures

    @property
    def left(self) -> list[str]:
        return [node for node in self.survey.nodes if node not in self.done]

    def _standing(self) -> Standing:
        states = self._slurm.nodes()
        busy = {name for name, state in states.items() if is_busy(state)} | self.survey.busy
        drained = {name for name, state in states.items() if others_reason(state)}
        return Standing(self.survey.under_way, busy, drained)

    def _maintain(self, name: str) -> None:
        node, was_under_way = self._nodes[name], name in self.survey.under_way
        try:
            if was_under_way and not self._pick_up(node):
                self._finish(name, "as declared")
                return
            node.drain()
            if not node.wait_until_idle(gives_up=lambda: bool(self._failures.findings)):
                left = "still drained" if was_under_way else node.resume()
                self._show(name, f"not changed, and {left}")
                return
            with node.recovering():
                node.install()
                node.reboot()
                node.prove()
            self._finish(name, node.resume())
        except GpuprovError as error:
            self._failures.add(Finding((name,), "rollout", "error", "", str(error), ""))
            self._show(name, "failed")

    def _pick_up(self, node: Maintenance) -> bool:
        """Makes up for what the survey could not ask. Returns whether there is work left."""
        node.wake()
        self._fleet.try_when_down([node.name], even_if_off=True)
        self._show(node.name, "waiting for it to answer")
        node.wait_until_up()
        if not (node.gaps(fresh=True) or node.is_under_way()):
            return False
        failing = errors_among(forecast(self._site, [node.name], node.reach))
        if problems := [*map(describe, failing), *node.obstacles()]:
            raise GpuprovError(*problems)
        return True

    def _enter(self, name: str, phase: str) -> None:
        if self._phases.get(name) != phase:
            self._lease.confirm()
            self._phases[name] = phase
            self._show(name, phase)

    def _finish(self, name: str, how: str) -> None:
        self.done.append(name)
        self._show(name, f"done: {how}")

    def _drivers_of_whole_classes(self) -> dict[str, str | None]:
        """Also outside --limit. None stands for a node that does not answer."""
        site, seen = self._site, self.survey.drivers
        classes = {site.class_of[node] for node in self._nodes}
        members = [node for name in classes for node in site.compute[name].nodes]
        states, _ = self._fleet.probe(lambda _: HARDWARE, [n for n in members if n not in seen])
        others = {node: state.stack().driver or "" for node, state in states.items()}
        return {**dict.fromkeys(members), **seen, **others}
