"""What gpu_sshd and gpu_jupyter share: one job for each user, to work in interactively."""

import argparse
import os
import time
from collections.abc import Callable, Mapping

from gpuprov.node.commands import RefusalError, resources
from gpuprov.node.commands.settings import Settings
from gpuprov.slurm.client import QueuedJob, Slurm
from gpuprov.slurm.options import JobOptions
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
    states = "--states=PENDING,CONFIGURING,RUNNING,SUSPENDED"
    jobs = slurm.jobs_named(name, f"--user={os.getuid()}", states)
    return sorted(jobs, key=lambda job: (job.state != "RUNNING", job.id))


def await_start(slurm: Slurm, name: str, for_ever: bool) -> QueuedJob | None:
    began = time.monotonic()
    while (jobs := find(slurm, name)) and jobs[0].state != "RUNNING":
        waited = time.monotonic() - began
        if waited > _START_WAIT_SECONDS and not for_ever:
            break
        time.sleep(min(1 + waited / 5, _START_WAIT_SECONDS))
    return next(iter(jobs), None)


def describe(job: QueuedJob) -> str:
    if job.state != "RUNNING":
        return f"Job {job.id} is {job.state.lower()} ({job.reason}), and not ready yet."
    return f"Job {job.id} is running on {job.node}, with {job.time_left} left"


def stop(ids: list[str], cancel: Callable[..., object]) -> None:
    if ids:
        cancel(*ids)
    print(f"Stopped job {', '.join(ids)}" if ids else "You have no job.")


def step(job_id: str, *command: str) -> list[str]:
    """Runs a command inside the job, joined to srun's stdin and stdout."""
    options = [f"--jobid={job_id}", "--overlap", "--unbuffered", "--quiet", "--export=ALL"]
    return ["srun", *options, "--nodes=1", "--ntasks=1", "--mpi=none", *command]
