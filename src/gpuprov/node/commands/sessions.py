"""What gpu_sshd and gpu_jupyter share: one job for each user, to work in interactively."""

import argparse
import math
import os
import time
from collections.abc import Callable, Mapping

from gpuprov.node.commands import RefusalError, note, resources
from gpuprov.node.commands.settings import Settings
from gpuprov.slurm.client import QueuedJob, Slurm
from gpuprov.slurm.limits import outside_limits
from gpuprov.slurm.options import JobOptions
from gpuprov.slurm.pace import Pace
from gpuprov.slurm.units import minutes

_START_WAIT_SECONDS = 30


def add_start_options(start: argparse.ArgumentParser, settings: Settings) -> None:
    for option, text in resources.describe(settings.sshd).items():
        spellings = dict.fromkeys([f"--{option}", f"--{option.replace('_', '-')}"])
        start.add_argument(*spellings, metavar="VALUE", help=text)
    start.add_argument("--env", metavar="NAME", help="the env (default $CLUSTER_GPU_ENV)")
    start.add_argument("--wait", action="store_true", help="wait however long it is queued")


def requested(settings: Settings, given: Mapping[str, str]) -> JobOptions:
    wanted, longest = resources.requested(settings.sshd, given), settings.sshd["max_time"]
    if longest and not 0 < (wanted.minutes or 0) <= minutes(longest):
        raise RefusalError(f"this site allows a --time_limit of {longest} at most")
    return wanted


def find(slurm: Slurm, name: str) -> list[QueuedJob]:
    """Those that run come first."""
    states = "PENDING,CONFIGURING,RUNNING,SUSPENDED"
    jobs = [job for job in slurm.jobs_of(os.getuid(), states) if job.name == name]
    return sorted(jobs, key=lambda job: (job.state != "RUNNING", job.id))


def await_start(
    slurm: Slurm, name: str, for_ever: bool, is_served: Callable[[str], bool]
) -> QueuedJob | None:
    """`is_served` tells from the job's own files that it has started. Slurm is seldom asked."""
    deadline, pace = time.monotonic() + (math.inf if for_ever else _START_WAIT_SECONDS), Pace()
    pace.is_due()  # The first question is the one below.
    was_told = False
    while (jobs := find(slurm, name)) and jobs[0].state != "RUNNING":
        if time.monotonic() > deadline or (jobs[0].never_starts and not for_ever):
            break
        if jobs[0].never_starts and not was_told:
            note(describe(jobs[0]))
            was_told = True
        was_served = is_served(jobs[0].id)
        while not pace.is_due() and time.monotonic() <= deadline:
            time.sleep(0.5)
            if not was_served and is_served(jobs[0].id):
                break
    return next(iter(jobs), None)


def describe(job: QueuedJob) -> str:
    if job.never_starts:
        why = outside_limits(job.reason)
        return f"Job {job.id} will not start, as {why}. Stop it, and ask for other resources."
    if job.state != "RUNNING":
        return f"Job {job.id} is {job.state.lower()} ({job.reason}), and not ready yet."
    return f"Job {job.id} is running on {job.node}, with {job.time_left} left"


def stop(ids: list[str], cancel: Callable[..., object]) -> None:
    if ids:
        cancel(*ids)
    print(f"Stopped job {', '.join(ids)}" if ids else "You have no job.")


def step(slurm: Slurm, job_id: str, *command: str, with_gpus: bool = False) -> list[str]:
    """Runs a command inside the job, joined to srun's stdin and stdout.

    Before Slurm 22.05, --overlap shares only CPUs: a step with the GPUs makes the next one wait.
    """
    options = [f"--jobid={job_id}", "--overlap", "--unbuffered", "--quiet", "--export=ALL"]
    options += [*slurm.cluster_options, *([] if with_gpus else ["--gres=none"])]
    return ["srun", *options, "--nodes=1", "--ntasks=1", "--mpi=none", *command]
