"""Running builds: lock, fetch, start, and follow them side by side."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import partial

from gpuprov.concurrency import Turns, in_parallel, meanwhile, start
from gpuprov.envs.digest import digest
from gpuprov.envs.locking import valid_lock
from gpuprov.envs.renamed import earlier_lock
from gpuprov.envs.request import EnvRequest
from gpuprov.errors import GpuprovError
from gpuprov.resources import Node
from gpuprov.resources.envs.planning import Planner
from gpuprov.resources.envs.progress import Progress
from gpuprov.resources.envs.refusal import refuse_incompatible
from gpuprov.resources.root.agent_client import AgentClient
from gpuprov.resources.root.delivery import deliver
from gpuprov.slurm.limits import is_queue_full
from gpuprov.solving import Choice, Examiner, choose

# Whoever comes second, such as another node with a root of its own, finds the lock made.
_ONE_AT_A_TIME = threading.RLock()
_DELIVERING: defaultdict[str, AbstractContextManager[object]] = defaultdict(threading.RLock)
"""By node, so that a build and its prefetch do not both deliver a file."""


@dataclass(frozen=True)
class Build:
    request: EnvRequest
    module_stamp: str | None
    tampered: Sequence[int] = ()
    """The current generation and the candidate, if they were changed after they were sealed."""
    is_judged: bool = True
    """Whether it is refused if its lock cannot run on the nodes."""
    conda: str = ""
    reads_binaries: bool = True
    leases: bool = True
    known_hold: float | None = None
    follows_failure: bool = False


def run_builds(node: Node, builds: Sequence[tuple[Build, list[str]]]) -> None:
    """Each build comes with the nodes that it may run on. None that fails stops another."""
    preparation, failed = _Preparation(node, [build for build, _ in builds]), []

    def fail(request: EnvRequest, error: GpuprovError) -> None:
        failed.append(request.label)
        node.log_error(f"{request.label}: {error}")

    def prepared() -> Iterator[Progress]:
        for build, nodes in builds:
            try:
                with _DELIVERING[node.name]:
                    progress = preparation.prepare(build, nodes)
                yield progress
            except GpuprovError as error:
                fail(build.request, error)

    turns = Turns(is_queue_full)

    def follow(progress: Progress) -> None:
        waiting = f"{progress.request.label}: waiting its turn, as Slurm takes no more of your jobs"
        try:
            turns.take(progress.follow, lambda: node.log(waiting))
        except GpuprovError as error:
            fail(progress.request, error)

    in_parallel(follow, prepared())
    if failed:
        count = f"{len(failed)} of {len(builds)} builds"
        raise GpuprovError(f"{count} did not succeed: {', '.join(failed)}")


def prefetch(node: Node, builds: Iterable[Build]) -> None:
    """Locks and delivers in the background. `run_builds` finds that done, or says what failed."""

    def fetch(builds: Sequence[Build]) -> None:
        for build in builds:
            with suppress(GpuprovError, OSError), _DELIVERING[node.name]:
                choice, request = _lock(node, build), build.request
                if all(result.verdict != "fails" for result in choice.results.values()):
                    deliver(node, request.site, Planner(request, choice.lock).artifacts)

    if node.is_news("prefetching"):
        start(partial(fetch, list(builds)))


class _Preparation:
    """The part that needs the network. Builds take turns, so each file is fetched once."""

    def __init__(self, node: Node, builds: Sequence[Build]) -> None:
        self.node = node
        self.agent = AgentClient(node, builds[0].request.site)
        tampered = [(build.request.label, build.tampered) for build in builds if build.tampered]
        self.epoch = digest(tampered)[:8] if tampered else None
        self.unpacked: dict[tuple[str, ...], str] = {}

    def prepare(self, build: Build, nodes: list[str]) -> Progress:
        request, agent, node = build.request, self.agent, self.node
        with meanwhile(agent.look_for_damage):
            lock = _lock(node, build).lock
        if build.is_judged:
            refuse_incompatible(node, request, record=build.reads_binaries)
        planner = Planner(request, lock)
        # pyinfra's name for a host may start with its connector, as in @ssh/gpu1.
        names = [name.rpartition("/")[2] for name in nodes]
        plan = planner.plan(names, build.module_stamp, build.tampered)
        deliver(node, request.site, planner.artifacts, verify=build.follows_failure)
        agent.tools_for(request.target.cpu or agent.cpu)
        packages = tuple(plan.contents.packages)
        if packages not in self.unpacked:
            self.unpacked[packages] = agent.unpack(packages, plan.platform, self.epoch)
        if not plan.job and nodes[0] != node.name and (builder := node.peer(nodes[0])):
            agent = AgentClient(builder, request.site)
        agent.install_agent()
        plan = replace(plan, unpacked=self.unpacked[packages], conda=build.conda)
        plan = replace(plan, leases=build.leases, known_hold=build.known_hold)
        return Progress(agent, request, plan)


def _lock(node: Node, build: Build) -> Choice:
    request, log = build.request, node.log
    with _ONE_AT_A_TIME:
        if not valid_lock(request, earlier_lock(request)):
            log(f"{request.label}: solving")
        reads = build.reads_binaries and "compatibility" not in request.waived
        examiner = Examiner(request, log) if reads else None
        choice = choose(request, node.observe, examiner, may_move=False)
    for line in choice.held_back:
        log(f"{request.label}: {line}")
    return choice
