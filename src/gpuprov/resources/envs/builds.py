"""Running builds: lock, fetch, start, and follow them side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import gevent

from gpuprov.connectors.shell import Shell
from gpuprov.envs.digest import digest
from gpuprov.envs.lock import Lock
from gpuprov.envs.locking import valid_lock
from gpuprov.envs.request import EnvRequest
from gpuprov.errors import GpuprovError
from gpuprov.node.agent.plan import Plan
from gpuprov.operations.scope import Scope
from gpuprov.operations.step import log_error
from gpuprov.resources.envs.planning import Planner
from gpuprov.resources.envs.progress import Progress
from gpuprov.resources.envs.refusal import refuse_incompatible
from gpuprov.resources.root.agent_client import AgentClient
from gpuprov.resources.root.delivery import deliver
from gpuprov.solving import Examiner, choose


@dataclass(frozen=True)
class Build:
    request: EnvRequest
    why: str
    nodes: list[str]
    module_stamp: str | None
    tampered: int | None
    """The published generation, if it has been changed since it was sealed."""
    judge_by_tables: bool
    conda: str = ""
    reads_binaries: bool = True


def run_builds(
    shell: Shell, scope: Scope, builds: Sequence[Build], problems: Sequence[str]
) -> None:
    """`problems` are those of envs that could not even be planned."""
    failures = len(problems)
    for problem in problems:
        log_error(shell.host, problem)

    def failed(build: Build, error: GpuprovError) -> None:
        nonlocal failures
        failures += 1
        log_error(shell.host, f"{build.request.label}: {error}")

    def follow(build: Build, plan: Plan, agent: AgentClient) -> None:
        try:
            Progress(agent, build.request, plan).follow()
        except GpuprovError as error:
            failed(build, error)

    preparation, following = _Preparation(AgentClient(shell, scope.site), scope, builds), []
    for build in builds:
        try:
            following.append(gevent.spawn(follow, build, *preparation.prepare(build)))
        except GpuprovError as error:
            failed(build, error)
    gevent.joinall(following, raise_error=True)
    if failures:
        raise GpuprovError(f"{failures} of {len(builds) + len(problems)} builds did not succeed")


class _Preparation:
    """The part that needs the network. Builds take turns, so each file is fetched once."""

    def __init__(self, agent: AgentClient, scope: Scope, builds: Sequence[Build]) -> None:
        self.agent = agent
        self.scope = scope
        tampered = [(build.request.label, build.tampered) for build in builds if build.tampered]
        self.epoch = digest(tampered)[:8] if tampered else None
        self.unpacked: dict[tuple[str, ...], str] = {}

    def prepare(self, build: Build) -> tuple[Plan, AgentClient]:
        """The plan, and the agent of the node that starts it."""
        request, agent, shell = build.request, self.agent, self.agent.shell
        if not (lock := valid_lock(request)):
            shell.log(f"{request.label}: solving")
        if build.reads_binaries or not lock:
            lock = self._choose(build)
        if build.judge_by_tables:
            refuse_incompatible(self.scope, request, record=True)
        planner = Planner(request, lock)
        plan = planner.plan(build.nodes, build.module_stamp, build.tampered)
        deliver(shell, request.site, planner.artifacts)
        agent.tools_for(request.target.cpu or agent.cpu)
        packages = tuple(plan.contents.packages)
        if packages not in self.unpacked:
            self.unpacked[packages] = agent.unpack(packages, plan.platform, self.epoch)
        witness = self.scope.witness(request.arch)
        if not plan.job and witness and witness is not shell.host:
            agent = AgentClient(Shell(witness, shell.arguments), request.site)
        agent.install_agent()
        return replace(plan, unpacked=self.unpacked[packages], conda=build.conda), agent

    def _choose(self, build: Build) -> Lock:
        request, log = build.request, self.agent.shell.log
        reads = build.reads_binaries and "compatibility" not in request.waived
        examiner = Examiner(request, log) if reads else None
        choice = choose(request, self.scope.hardware, examiner, may_move=False)
        for line in choice.held_back:
            log(f"{request.label}: {line}")
        return choice.lock
