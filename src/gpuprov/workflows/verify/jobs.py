"""Running trials: in a Slurm job where there is a scheduler, and otherwise on the node."""

import math
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from gpuprov import node
from gpuprov.concurrency import in_parallel
from gpuprov.errors import RemoteError
from gpuprov.findings import Outcome
from gpuprov.probe.parts import first_line, number, search
from gpuprov.probe.slurm import SlurmNode, nodes_section, parse_nodes
from gpuprov.resources.gpus.computation import Trial, judge
from gpuprov.resources.gpus.computation_probe import (
    SECONDS_PER_ENV,
    computation_script,
    read_attempts,
)
from gpuprov.resources.node import Node
from gpuprov.site import Site
from gpuprov.site.values import mebibytes

_JOB_NAME = "gpuprov-verify"
_BUSY_STATUS = 75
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
    assert site.scheduler
    section = nodes_section(site.scheduler.path)
    try:
        reading = shell.reading(section)
        slurm, trouble = parse_nodes(reading), first_line(reading.text) or "there is no scontrol"
    except RemoteError as error:
        slurm, trouble = {}, str(error)
    if not slurm:
        reason = f"Slurm could not be asked from {shell.name}: {trouble}"
        return [outcome for trial in trials for outcome in trial.unchecked(reason)]

    def run(trial: Trial) -> list[Outcome]:
        ready = [name for name in trial.nodes if not _unavailable(slurm.get(name))]
        if not ready:
            reasons = {name: _unavailable(slurm.get(name)) for name in trial.nodes}
            return [o for name, why in reasons.items() for o in trial.unchecked(why, [name])]
        sound = tuple(name for name in ready if name not in faulty) or tuple(ready)
        return _run_job(site, replace(trial, nodes=sound), shell, wait, slurm)

    return [outcome for outcomes in in_parallel(run, trials, _JOBS_AT_ONCE) for outcome in outcomes]


def _run_job(
    site: Site, trial: Trial, shell: Node, wait: int, slurm: Mapping[str, SlurmNode]
) -> list[Outcome]:
    assert site.scheduler
    variables = {
        "path": site.scheduler.path or "",
        "options": shlex.join([f"--immediate={wait}", *_options(site, trial, slurm)]),
        "busy_status": _BUSY_STATUS,
        "job": _script(site, trial),
    }
    try:
        lines = shell.run(node.script("compute/submit.sh", **variables), wait + _seconds(trial))
    except RemoteError as error:
        return trial.unchecked(f"the job was given up: {error}")
    name, attempts = read_attempts(trial.envs, lines)
    if name:
        return [o for env in attempts for o in judge(trial, name, env, attempts[env], in_job=True)]
    if number(search(r"^@srun (\d+)", "\n".join(lines))) == _BUSY_STATUS:
        return trial.unchecked(f"Slurm did not start the job within {wait} s, so it was cancelled")
    said = "; ".join(line for line in lines if line.strip() and not line.startswith("@"))
    return trial.unchecked(f"Slurm did not run the job: {said[-400:]}")


def _options(site: Site, trial: Trial, slurm: Mapping[str, SlurmNode]) -> Iterator[str]:
    scheduler, spec = site.scheduler, site.compute[trial.class_name]
    assert scheduler
    nodes = [slurm[name] for name in trial.nodes]
    theirs = list(dict.fromkeys(partition for each in nodes for partition in each.partitions))
    declared = spec.partition or scheduler.partition
    partitions = [declared] if declared in theirs else theirs
    rivals = [n for n, each in slurm.items() if not set(partitions).isdisjoint(each.partitions)]
    minutes = math.ceil(_seconds(trial) / 60)
    memory = mebibytes(scheduler.build.memory)
    values = {
        "job-name": _JOB_NAME,
        "nodes": 1,
        "ntasks": 1,
        "mem": min([memory, *(each.memory_mib for each in nodes if each.memory_mib)]),
        "time": minutes,
        "time-min": min(minutes, 5),  # A job above the partition's limit would never start.
        "partition": ",".join(partitions),
        "account": scheduler.account,
        "qos": scheduler.qos,
        # --nodelist would mean all of several nodes, not any of them.
        "nodelist": trial.nodes[0] if len(nodes) == 1 else None,
        "exclude": ",".join(sorted(set(rivals) - set(trial.nodes))) if len(nodes) > 1 else None,
    }
    yield from (f"--{name}={value}" for name, value in values.items() if value)
    if trial.has_gpus and trial.whole_node:
        yield from scheduler.gpu_options(sum(gres.count for gres in nodes[0].gpus) or 1)
    elif trial.has_gpus:
        yield from scheduler.gpu_options(1, spec.gpu.type if spec.gpu else None)


def _unavailable(slurm: SlurmNode | None) -> str:
    """Why a node gets no job, if it does not. A job would wake one that is powered off."""
    if slurm is None:
        return "Slurm has no node of this name"
    if slurm.is_powered_off:
        return "Slurm reports it powered off"
    if slurm.is_down or "DRAIN" in slurm.state:
        return f"Slurm reports it {'down' if slurm.is_down else 'drained'}"
    return ""


def _script(site: Site, trial: Trial) -> str:
    return computation_script(site.root, trial.envs, trial.has_gpus)


def _seconds(trial: Trial) -> int:
    return len(trial.envs) * SECONDS_PER_ENV + _GRACE_SECONDS
