"""The generations on a cluster, and what is using them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gpuprov.errors import GpuprovError, InputError, RemoteError, did_you_mean
from gpuprov.fleet import Fleet
from gpuprov.node.agent.generations import Generation, Generations, list_generations
from gpuprov.node.agent.slurm import oldest_jobs
from gpuprov.probe.frame import Section
from gpuprov.resources.root.agent_client import AgentClient, Args, Reply
from gpuprov.resources.root.probe import Installed, installed_section, parse_installed
from gpuprov.resources.root.routes import Routes
from gpuprov.site.nodes import fold
from gpuprov.topology import Topology
from gpuprov.workflows.generations.retention import BlindSpot, Suspect, Usage


@dataclass(frozen=True)
class Published:
    """One env under one root."""

    label: str
    title: str
    node: str
    agent: AgentClient
    generations: list[Generation]
    is_listed: bool
    """In the site file."""
    is_routed_to: bool
    """It is the default env, or of an architecture, that a deploy has yet to switch away from."""
    removal_began: float | None

    def call(
        self,
        function: Callable[[Generations, *Args], Reply],
        *arguments: *Args,
        locked: bool = True,
    ) -> Reply:
        """Runs a function of this env's `Generations` on the node."""
        if locked:
            return self.agent.call_env(self.label, function, *arguments)
        return self.agent.call(function, self.agent.generations(self.label), *arguments)


def published_envs(fleet: Fleet, wanted: str | None) -> list[Published]:
    """`wanted` is a label, an env's name or, failing those, an architecture."""
    site, envs = fleet.site, list[Published]()
    topology = Topology(site, lambda node: not fleet.skip_reason(node))
    for node in [topology.lead or site.nodes[0]] if site.is_shared else site.class_of:
        try:
            shell, section = fleet.node(node), installed_section(site.root)
            installed = parse_installed(shell.reading(section))
        except RemoteError as error:
            raise GpuprovError(f"{node}: {error}") from None
        if installed.problem:
            raise GpuprovError(f"{node}: {site.root} is unreadable: {installed.problem}")
        if installed.labels:
            agent, routes = AgentClient(shell, site), Routes.of(topology, node)
            for label, generations in agent.call(list_generations, Path(site.root)).items():
                title, env = label if site.is_shared else f"{node}: {label}", installed.env(label)
                began = env.state.removed if env.is_linked and not routes.offers(label) else None
                roles = routes.offers(label), _is_routed_to(label, routes, installed)
                envs.append(Published(label, title, node, agent, generations, *roles, began))
    envs = [env for env in envs if env.generations]
    chosen = [env for env in envs if wanted in (None, env.label, env.label.rpartition("_")[0])]
    chosen = chosen or [env for env in envs if wanted == env.label.rpartition("_")[2]]
    if wanted and not chosen:
        names = {name for env in envs for name in (env.label, env.label.rpartition("_")[0])}
        raise InputError(f'no env "{wanted}" is built.{did_you_mean(wanted, names)}')
    return chosen


def listed(envs: list[Published]) -> list[Published]:
    """Without those that have left the site file, unless there are no others."""
    return [env for env in envs if env.is_listed] or envs


def refreshed(envs: Sequence[Published]) -> list[Published]:
    agents = {env.node: env.agent for env in envs}
    now = {node: a.call(list_generations, Path(a.site.root)) for node, a in agents.items()}
    return [replace(env, generations=now[env.node][env.label]) for env in envs]


def _is_routed_to(label: str, routes: Routes, installed: Installed) -> bool:
    name, _, arch = label.rpartition("_")
    leaves_arch = any(old == arch != new for old, new in routes.moves(installed))
    return leaves_arch or name == installed.default_env != routes.default


def survey_usage(fleet: Fleet, envs: Sequence[Published]) -> Usage:
    site, usage = fleet.site, Usage()
    if site.scheduler and envs:
        queue = envs[0].agent.call(oldest_jobs)
        usage.suspects += [Suspect(f"job {job}", uid, at) for job, uid, at in queue.jobs]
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
