"""Submitting and finding the job of a build."""

import re
from pathlib import Path

from gpuprov.node.agent.plan import Job
from gpuprov.node.agent.protocol import Queue
from gpuprov.slurm import SlurmError
from gpuprov.slurm.client import QueuedJob, Slurm
from gpuprov.slurm.options import JobOptions


class _Slurm(Slurm):
    advice_if_missing = "Set scheduler.path."


def submit(job: Job, name: str, folder: Path, script: str) -> str:
    """The job's id. It runs in `folder`, by which `find` recognizes it."""
    slurm = _Slurm(partitions=job.partitions or [""])
    slots = slurm.slots(hidden=True)
    limits = [slot.max_minutes for slot in slots if slot.node in job.nodes]
    if not limits:
        where = ",".join(job.partitions) or "the default partition"
        raise SlurmError(f"none of {','.join(job.nodes)} is in {where}. Set the class's partition.")
    options = JobOptions(
        name,
        partitions=job.partitions,
        # Slurm accepts a time above the partition's limit, and then never starts the job.
        minutes=int(min(job.minutes, max(1, min(limits)))),
        exclude=sorted({slot.node for slot in slots} - set(job.nodes)),
    )
    batch = ["--no-requeue", f"--chdir={folder}", f"--output={folder}/log", "--export=ALL"]
    return slurm.submit(*job.options, *options.arguments(), *batch, stdin=script)


def find(name: str, folder: Path, *filters: str) -> QueuedJob | None:
    """By name and folder, since whoever submitted the job may have died before noting its id."""
    jobs = _Slurm().jobs_named(name, *filters)
    return next((job for job in jobs if job.folder == str(folder)), None)


def oldest_jobs() -> Queue:
    """Each user's oldest."""
    fields = "--Format=ArrayJobID:24,UserID:24,RestartCnt:24,SubmitTime:24"
    listing = _Slurm().run("squeue", "--noheader", "--all", fields)
    hidden = re.search(r"(?m)^PrivateData\s*=.*jobs", _Slurm().run("scontrol", "show", "config"))
    return Queue(first_submissions(listing), hides_jobs=bool(hidden))


def first_submissions(listing: str) -> list[tuple[str, int, float]]:
    """A requeue resets a job's submit time. It is still no older than a job with a lower id."""
    rows = sorted(
        (int(job), int(uid), restarts, at)
        for job, uid, restarts, at in map(str.split, listing.splitlines())
    )
    oldest: dict[int, tuple[str, int, float]] = {}
    submitted = 0.0
    for job, uid, restarts, at in rows:
        if restarts == "0" and at.isdigit():
            submitted = float(at)
        if uid not in oldest or submitted < oldest[uid][2]:
            oldest[uid] = str(job), uid, submitted
    return list(oldest.values())
