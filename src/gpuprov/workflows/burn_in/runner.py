"""Running scripts on whole nodes: in exclusive Slurm jobs, or over ssh where no job can start."""

import math
import operator
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

from gpuprov.concurrency import in_parallel
from gpuprov.errors import RemoteError
from gpuprov.node import script
from gpuprov.node.compute.results import last_words
from gpuprov.progress import progress
from gpuprov.site import Site
from gpuprov.slurm.limits import is_queue_full
from gpuprov.slurm.nodes import SlurmNode, why_unavailable
from gpuprov.slurm.srun import own_job
from gpuprov.workflows.verify.jobs import ask_slurm, limits_met, timed_out, why_not_started
from gpuprov.workflows.verify.verification import Reach

JOB_NAME = "gpuprov-burn-in"
_AT_ONCE = 64


@dataclass(frozen=True)
class Task:
    nodes: tuple[str, ...]
    """They run it at the same time, each with its own name in GPUPROV_NODE."""
    script: str
    seconds: int
    """The most that it can take."""
    usual_seconds: int
    """What a partition's time limit must allow."""


@dataclass(frozen=True)
class Output:
    lines: list[str] = field(default_factory=list)
    not_run: str | None = None
    """Why it never started, or why its output was lost."""

    @property
    def last_words(self) -> str:
        return last_words("\n".join(self.lines)) or "it ended without an answer"


Outputs = dict[str, Output]
"""By node."""


@dataclass(frozen=True)
class Runner:
    """Whatever it starts ends when this process or its connection does."""

    site: Site
    reach: Reach
    submitter: str | None
    """None where there is no scheduler."""
    wait: int
    shows_progress: bool = True

    def run(self, tasks: Sequence[Task], title: str) -> Outputs:
        """No node may be in two of the tasks."""
        outputs: Outputs = {}
        with progress(title if self.shows_progress else "", len(tasks)) as advance:
            for first in range(0, len(tasks), _AT_ONCE):
                outputs |= self._batch(batch := tasks[first : first + _AT_ONCE])
                for task in batch:
                    advance(task.nodes[0])
        return outputs

    def _batch(self, tasks: Sequence[Task]) -> Outputs:
        try:  # Afresh, as a drained node may have been resumed since the last batch.
            slurm = ask_slurm(self.site, self.reach(self.submitter)) if self.submitter else None
        except RemoteError as error:
            return _not_run(tasks, str(error))
        outputs: Outputs = {}
        jobs: list[Task] = []
        calls: list[Callable[[], Outputs]] = []
        for task in tasks:
            states = [] if slurm is None else [slurm.get(node) for node in task.nodes]
            if reason := next(filter(None, map(_why_not, states)), None):
                outputs |= _not_run([task], reason)
                continue
            in_service = [s.name for s in states if s and "DRAIN" not in s.state]
            jobs += [replace(task, nodes=tuple(in_service))] if in_service else []
            calls += [partial(self._directly, task, n) for n in task.nodes if n not in in_service]
        if slurm and jobs:
            calls.append(partial(self._as_jobs, jobs, slurm))
        return outputs | dict(chain(*(each.items() for each in in_parallel(operator.call, calls))))

    def _directly(self, task: Task, node: str) -> Outputs:
        try:
            lines = self.reach(node).run(_on_node(task, node), task.seconds)
        except RemoteError as error:
            return {node: Output(not_run=str(error))}
        return {node: Output(_marked(f"@of {node}", lines))}

    def _as_jobs(self, tasks: Sequence[Task], slurm: Mapping[str, SlurmNode]) -> Outputs:
        """All through one shell on the login node, whose sshd allows few sessions."""
        assert self.submitter
        texts = [_on_node(task) for task in tasks]
        variables = {text: f"text{index}" for index, text in enumerate(texts)}  # Most are equal.
        lines = [script("burn_in/jobs.sh", **{name: text for text, name in variables.items()})]
        for index, task in enumerate(tasks):
            srun, variable = shlex.join(self._srun(task, slurm)), variables[texts[index]]
            lines.append(f'job {index} {self.wait + task.seconds} "${variable}" {srun} &')
        seconds = self.wait + max(task.seconds for task in tasks) + 30
        try:
            answer = self.reach(self.submitter).run("\n".join([*lines, "wait"]), seconds)
        except RemoteError as error:
            return _not_run(tasks, f"the job was given up: {error}")
        said = {task: _marked(f"@job {index}", answer) for index, task in enumerate(tasks)}
        shell, is_late = self.reach(self.submitter), any(map(timed_out, said.values()))
        limits = limits_met(self.site, shell, JOB_NAME) if is_late else {}
        outputs = {}
        for task in tasks:
            why = why_not_started(said[task], self.wait, limits.get(task.nodes[0]))
            for node in task.nodes:
                own = _marked(f"@of {node}", said[task])
                outputs[node] = Output(own, None if own else why)
        refused = [task for task in tasks if is_queue_full(outputs[task.nodes[0]].not_run)]
        return outputs | (self._as_jobs(refused, slurm) if 0 < len(refused) < len(tasks) else {})

    def _srun(self, task: Task, slurm: Mapping[str, SlurmNode]) -> list[str]:
        site = self.site
        most, least = (math.ceil(seconds / 60) for seconds in (task.seconds, task.usual_seconds))
        assert site.scheduler
        job = site.scheduler.job(site.compute[site.class_of[task.nodes[0]]].partition)
        job = replace(job, name=JOB_NAME, minutes=most, min_minutes=least, wait_seconds=self.wait)
        others = {"chdir": "/", "comment": task.nodes[0]}
        job = replace(job.on_all_of([slurm[node] for node in task.nodes]), others=others)
        return own_job(job, task.nodes, site.scheduler.path)


def _why_not(node: SlurmNode | None) -> str | None:
    if reason := why_unavailable(node, for_job=False):
        return reason
    assert node
    has_jobs = node.state[0] != "IDLE" or "COMPLETING" in node.state
    return "it is draining, and still has jobs" if "DRAIN" in node.state and has_jobs else None


def _on_node(task: Task, node: str = "") -> str:
    # The braces make sh read it all before any of it can read stdin.
    return f"{{\n{script('burn_in/task.sh', node=node, task=task.script)}\n}} </dev/null\n"


def _marked(mark: str, lines: Sequence[str]) -> list[str]:
    pattern = re.compile(f"{re.escape(mark)} (.+)")
    return [match[1] for match in map(pattern.fullmatch, lines) if match]


def _not_run(tasks: Sequence[Task], reason: str) -> Outputs:
    return {node: Output(not_run=reason) for task in tasks for node in task.nodes}
