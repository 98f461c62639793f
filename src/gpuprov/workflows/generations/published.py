"""The generations on a cluster, and what is using them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpuprov.errors import GpuprovError, InputError, RemoteError, did_you_mean
from gpuprov.fleet import Fleet
from gpuprov.node.agent.generations import Generation, Generations, list_generations
from gpuprov.node.agent.slurm import queue_age
from gpuprov.node.layout import EnvPaths
from gpuprov.probe.frame import Section
from gpuprov.resources.root.agent_client import AgentClient, Args, Reply
from gpuprov.resources.root.probe import installed_section, parse_installed
from gpuprov.site.nodes import fold
from gpuprov.topology import Topology
from gpuprov.workflows.generations.retention import BlindSpot, Usage


@dataclass(frozen=True)
class Published:
    """One env under one root."""

    label: str
    title: str
    node: str
    agent: AgentClient
    generations: list[Generation]

    def call(
        self, method: Callable[[Generations, *Args], Reply], *arguments: *Args, locked: bool = True
    ) -> Reply:
        """Runs a method of this env's `Generations` on the node."""
        env = Generations(EnvPaths(Path(self.agent.site.root), self.label))
        return self.agent.call(method, env, *arguments, lock=f"env-{self.label}" if locked else "")


def published_envs(fleet: Fleet, wanted: str | None) -> list[Published]:
    site, envs = fleet.site, []
    topology = Topology(site, lambda node: not fleet.skip_reason(node))
    for node in [topology.lead or site.nodes[0]] if site.is_shared else site.class_of:
        try:
            shell, section = fleet.node(node), installed_section(site.root)
            installed = parse_installed(shell.reading(section))
        except RemoteError as error:
            raise GpuprovError(f"{node}: {error}") from None
        if installed.problem:
            raise GpuprovError(f"{node}: {site.root} is unreadable: {installed.problem}")
        if installed.envs:
            agent = AgentClient(shell, site)
            envs += [
                Published(label, label if site.is_shared else f"{node}: {label}", node, agent, g)
                for label, g in agent.call(list_generations, Path(site.root)).items()
            ]
    names = {name for env in envs for name in (env.label, env.label.rpartition("_")[0])}
    if wanted and wanted not in names:
        raise InputError(f'no env "{wanted}" is built.{did_you_mean(wanted, names)}')
    return [env for env in envs if wanted in (None, env.label, env.label.rpartition("_")[0])]


def survey_usage(fleet: Fleet, envs: Sequence[Published]) -> Usage:
    site, usage = fleet.site, Usage()
    if site.scheduler and envs:
        queue = envs[0].agent.call(queue_age)
        usage.oldest_job = (queue.submitted, queue.oldest_job) if queue.oldest_job else None
        if queue.hides_jobs:
            usage.blind_spots.append(BlindSpot("Slurm hides other users' jobs"))
    section, unanswered = Section.from_file("usage", root=site.root), []
    states, _ = fleet.probe(lambda _: [section])
    for node in fleet.nodes:
        if node in states and (reading := states[node].reading(section)).status == "ok":
            usage.add_processes(node, reading.text, has_queue=bool(site.scheduler))
        elif node in site.login_nodes or (node in site.class_of and not site.scheduler):
            unanswered.append(node)  # the queue speaks for the others
    if unanswered:
        usage.blind_spots.append(BlindSpot(f"{fold(unanswered)} could not be asked"))
    return usage
