"""Running trials: in a Slurm job where there is a scheduler, and otherwise on the node."""

import math
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from gpuprov.concurrency import Turns, in_parallel
from gpuprov.errors import RemoteError
from gpuprov.findings import Outcome
from gpuprov.probe.parts import first_line, number, search
from gpuprov.probe.slurm import SlurmNode, parse_nodes, site_nodes_section
from gpuprov.resources import Node
from gpuprov.resources.gpus.computation import Trial, judge
from gpuprov.resources.gpus.computation_probe import (
    SECONDS_PER_ENV,
    computation_script,
    read_attempts,
)
from gpuprov.site import Site
from gpuprov.slurm.limits import is_queue_full, never_starts, outside_limits
from gpuprov.slurm.nodes import why_unavailable
from gpuprov.slurm.options import JobOptions
from gpuprov.slurm.srun import BUSY_STATUS, MISPLACED, own_job

_JOB_NAME = "gpuprov-verify"
_GRACE_SECONDS = 90
_JOBS_AT_ONCE = 8


def run_directly(site: Site, trial: Trial, host: Node) -> list[Outcome]:
    """Raises RemoteError."""
    _, attempts = read_attempts(trial.envs, host.run(_script(site, trial), _seconds(trial)))
    return [
        o for env in attempts for o in judge(trial, host.name, env, attempts[env], in_job=False)
    ]


def run_as_jobs(
    site: Site, trials: Sequence[Trial], shell: Node, wait: int, faulty: Collection[str]
) -> list[Outcome]:
    """`shell` is on a node that can submit. A job goes to a `faulty` node only for want of others.

    srun withdraws a job that has not started after `wait` seconds, and takes its job along if it
    is ended, as it is when this process or its connection dies.
    """
    try:
        slurm = ask_slurm(site, shell)
    except RemoteError as error:
        return [outcome for trial in trials for outcome in trial.unchecked(str(error))]

    turns = Turns(is_queue_full)

    def run(trial: Trial) -> list[Outcome]:
        reasons = {name: why for name in trial.nodes if (why := why_unavailable(slurm.get(name)))}
        if not (ready := [name for name in trial.nodes if name not in reasons]):
            return [o for name, why in reasons.items() for o in trial.unchecked(why, [name])]
        sound = tuple(name for name in ready if name not in faulty) or tuple(ready)
        trial = replace(trial, nodes=sound)
        try:
            return turns.take(partial(_run_job, site, trial, shell, wait, slurm))
        except RemoteError as error:
            return trial.unchecked(str(error))

    return [outcome for outcomes in in_parallel(run, trials, _JOBS_AT_ONCE) for outcome in outcomes]


def _run_job(
    site: Site, trial: Trial, shell: Node, wait: int, slurm: Mapping[str, SlurmNode]
) -> list[Outcome]:
    """Raises RemoteError if it does not run."""
    assert site.scheduler
    srun = shlex.join(own_job(_options(site, trial, slurm, wait), trial.nodes, site.scheduler.path))
    job = f"printf '%s\\n' {shlex.quote(_script(site, trial))} | {srun} sh 2>&1"
    try:
        lines = shell.run(f"{job}\nprintf '\\n@srun %s\\n' $?", wait + _seconds(trial))
    except RemoteError as error:
        raise RemoteError(f"the job was given up: {error}") from None
    name, attempts = read_attempts(trial.envs, lines)
    if name:
        return [o for env in attempts for o in judge(trial, name, env, attempts[env], in_job=True)]
    limits = limits_met(site, shell, _JOB_NAME) if timed_out(lines) else {}
    raise RemoteError(why_not_started(lines, wait, limits.get(trial.class_name)))


def ask_slurm(site: Site, shell: Node) -> dict[str, SlurmNode]:
    """Its nodes as they are now. Raises RemoteError."""
    assert site.scheduler
    section = site_nodes_section(site.scheduler)
    try:
        reading = shell.read([section], fresh=True)[section.name]
        slurm, trouble = parse_nodes(reading), first_line(reading.text) or "there is no scontrol"
    except RemoteError as error:
        slurm, trouble = {}, str(error)
    if not slurm:
        raise RemoteError(f"Slurm could not be asked from {shell.name}: {trouble}")
    return slurm


def timed_out(lines: Sequence[str]) -> bool:
    """From what srun printed, followed by `@srun STATUS`."""
    return number(search(r"^@srun (\d+)", "\n".join(lines))) == BUSY_STATUS


def limits_met(site: Site, shell: Node, name: str) -> dict[str, str]:
    """By comment, the limit that kept the latest job of this name from starting.

    srun says only that the nodes are busy.
    """
    assert site.scheduler
    path, cluster = site.scheduler.path, site.scheduler.cluster
    squeue = [f"{path}/squeue" if path else "squeue", *([f"--clusters={cluster}"] * bool(cluster))]
    squeue += ["--noheader", "--all", "--me", "--states=all", f"--name={name}", "--sort=i"]
    try:
        lines = shell.run(shlex.join([*squeue, "--format=%k %r %P"]), _GRACE_SECONDS)
    except RemoteError:
        return {}
    latest = {row[0]: row[1:] for row in map(str.split, lines) if len(row) == 3}
    return {comment: row[0] for comment, row in latest.items() if never_starts(*row)}


def why_not_started(lines: Sequence[str], wait: int, limit: str | None) -> str:
    if timed_out(lines) and limit:
        return f"Slurm did not start the job, as {outside_limits(limit)}. See scheduler.qos."
    if timed_out(lines):
        return f"Slurm did not start the job within {wait} s, so it was cancelled"
    if moved := [line for line in lines if line.startswith(MISPLACED)]:
        return moved[0]
    said = "; ".join(line for line in lines if line.strip() and not line.startswith("@"))
    return f"Slurm did not run the job: {said[-400:]}"


def _options(site: Site, trial: Trial, slurm: Mapping[str, SlurmNode], wait: int) -> JobOptions:
    assert site.scheduler
    spec, nodes = site.compute[trial.class_name], [slurm[name] for name in trial.nodes]
    minutes = math.ceil(_seconds(trial) / 60)
    gpus = (nodes[0].gpu_count or 1) if trial.whole_node else 1
    return replace(
        site.scheduler.job(spec.partition),
        name=_JOB_NAME,
        minutes=minutes,
        min_minutes=min(minutes, 5),  # A job above the partition's limit would never start.
        gpus=gpus if trial.has_gpus else 0,
        gpu_type=spec.gpu.type if spec.gpu and not trial.whole_node else None,
        wait_seconds=wait,
        others={"chdir": "/", "comment": trial.class_name},
    ).on_any_of(nodes, slurm.values())


def _script(site: Site, trial: Trial) -> str:
    return computation_script(site.root, trial.envs, trial.has_gpus)


def _seconds(trial: Trial) -> int:
    return len(trial.envs) * SECONDS_PER_ENV + _GRACE_SECONDS
