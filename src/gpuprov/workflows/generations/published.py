"""The generations on a cluster, and what is using them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from gpuprov.errors import GpuprovError, InputError, RemoteError, did_you_mean
from gpuprov.fleet import Fleet, Unreached
from gpuprov.probe.frame import Section
from gpuprov.resources.root.agent_client import AgentClient
from gpuprov.resources.root.probe import installed_section, parse_installed
from gpuprov.site.nodes import fold
from gpuprov.topology import Topology
from gpuprov.workflows.generations.retention import Usage


@dataclass(frozen=True)
class Published:
    """One env under one root."""

    label: str
    node: str
    agent: AgentClient
    generations: list[dict[str, Any]]
    is_shared: bool

    @property
    def title(self) -> str:
        return self.label if self.is_shared else f"{self.node}: {self.label}"

    def ask(self, command: str, **request: Any) -> Any:
        return self.agent.call(command, env=self.label, **request)

    def change(self, command: str, **request: Any) -> Any:
        return self.agent.call(command, lock=f"env-{self.label}", env=self.label, **request)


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
                Published(label, node, agent, g, site.is_shared)
                for label, g in agent.call("list").items()
            ]
    names = {name for env in envs for name in (env.label, env.label.rpartition("_")[0])}
    if wanted and wanted not in names:
        raise InputError(f'no env "{wanted}" is built.{did_you_mean(wanted, names)}')
    return [env for env in envs if wanted in (None, env.label, env.label.rpartition("_")[0])]


def survey_usage(fleet: Fleet, envs: Sequence[Published]) -> Usage:
    site, usage = fleet.site, Usage()
    if site.scheduler and envs:
        oldest = envs[0].ask("oldest-job")
        usage.oldest_job = (oldest["at"], oldest["job"]) if oldest["job"] else None
        if oldest["hidden"]:
            usage.blind_spots.append("Slurm hides other users' jobs (see --older-than)")
    unanswered = []
    for node, answer in fleet.probe(lambda _: [Section.from_file("usage", root=site.root)]).items():
        if not isinstance(answer, Unreached) and answer["usage"].status == "ok":
            usage.add_processes(node, answer["usage"].text, has_queue=bool(site.scheduler))
        elif node in site.login_nodes or (node in site.class_of and not site.scheduler):
            unanswered.append(node)  # the queue speaks for the others
    if unanswered:
        usage.blind_spots.append(f"{fold(unanswered)} could not be asked (see --older-than)")
    return usage
