"""What `gpuprov verify` and the verify deploy both do, once the nodes' health has been read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from gpuprov.concurrency import in_parallel
from gpuprov.connectors.fanout import AT_ONCE
from gpuprov.errors import RemoteError
from gpuprov.findings import Outcome, Unchecked
from gpuprov.probe.slurm import SlurmNode
from gpuprov.probe.state import NodeState
from gpuprov.resources import Node
from gpuprov.resources.gpus.computation import Trial, envs_to_run, not_run
from gpuprov.resources.gpus.diagnosis import check_node, errors_among
from gpuprov.site.nodes import LOCAL
from gpuprov.slurm.nodes import UNKNOWN_NODE
from gpuprov.topology import Topology
from gpuprov.workflows.verify.jobs import run_as_jobs, run_directly

Reach = Callable[[str], Node]
"""Raises RemoteError."""


@dataclass(frozen=True)
class Verification:
    topology: Topology
    states: Mapping[str, NodeState]
    """Of the nodes that answered the sections HEALTH."""
    slurm: Mapping[str, SlurmNode]
    every_node: bool = False
    only: Sequence[str] = ()
    """The envs to run, each perhaps with @next or @NUMBER. By default, all as published."""

    def health(self, node: str) -> Iterator[Outcome]:
        yield from check_node(self.topology.site, node, self.states[node], self.slurm.get(node))
        if self.uses_jobs and node not in self.slurm:
            reason = UNKNOWN_NODE if self.slurm else "no login node told of Slurm"
            yield Unchecked((node,), "slurm.gres", reason)

    def not_run(self) -> Iterator[Outcome]:
        for name, nodes in self._classes.items():
            yield from not_run(self.topology.site, name, nodes, self.only)

    @cached_property
    def trials(self) -> list[Trial]:
        """One for each class, or for each node where each has its own root."""
        site, trials = self.topology.site, []
        for name, nodes in self._classes.items():
            has_gpus = any(map(self.has_gpus, [n for n in nodes if n in self.states] or nodes))
            groups = [(n,) for n in nodes] if self.every_node or not site.is_shared else [nodes]
            if envs := envs_to_run(site, name, self.only):
                trials += [Trial(name, group, envs, has_gpus, self.every_node) for group in groups]
        return trials

    def compute(self, reach: Reach, wait: int | None) -> list[Outcome]:
        """A trial goes to a faulty node only if its class has no other."""
        site, trials = self.topology.site, self.trials
        faulty = {node for node in self.states if errors_among(self.health(node))}
        if not (self.uses_jobs and trials):
            results = in_parallel(partial(self._directly, reach, faulty), trials, AT_ONCE)
            return [outcome for outcomes in results for outcome in outcomes]
        submitter = self.submitter
        try:
            node = reach(submitter)
        except RemoteError as error:
            reason = f"no job can be submitted from {submitter}: {error}"
            return [outcome for trial in trials for outcome in trial.unchecked(reason)]
        return run_as_jobs(site, trials, node, wait or site.connection.queue_wait, faulty)

    def has_gpus(self, node: str) -> bool:
        """True unless the node has answered that it has none, and its class declares none."""
        site, state = self.topology.site, self.states.get(node)
        return bool(site.compute[site.class_of[node]].gpu) or not state or state.target.gpus != ()

    @property
    def nodes(self) -> list[str]:
        return [node for nodes in self._classes.values() for node in nodes]

    @property
    def submitter(self) -> str:
        return self.topology.lead or self.nodes[0]

    @property
    def uses_jobs(self) -> bool:
        return self.topology.site.scheduler is not None and LOCAL not in self.topology.site.class_of

    @cached_property
    def _classes(self) -> dict[str, tuple[str, ...]]:
        selected, classes = self.topology.selected, self.topology.site.compute.items()
        members = {name: tuple(n for n in spec.nodes if n in selected) for name, spec in classes}
        return {name: nodes for name, nodes in members.items() if nodes}

    def _directly(self, reach: Reach, faulty: set[str], trial: Trial) -> list[Outcome]:
        node = min(trial.nodes, key=lambda node: (node not in self.states, node in faulty))
        if node not in self.states:
            return trial.unchecked("no node answered")
        try:
            return run_directly(self.topology.site, trial, reach(node))
        except RemoteError as error:
            return trial.unchecked(str(error), [node])
