"""Submitting and finding the job of a build."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from gpuprov import node
from gpuprov.node.agent.plan import Job
from gpuprov.node.agent.protocol import Queue
from gpuprov.slurm import SlurmError, hostlist
from gpuprov.slurm.client import QueuedJob, Slurm
from gpuprov.slurm.nodes import CLOUD_ADVICE, Slot, partitions_of
from gpuprov.slurm.options import JobOptions

_NAME_PREFIX = "gpuprov-"


class _Slurm(Slurm):
    advice_if_missing = "Set scheduler.path."
    runs_own_jobs = True


def submit(job: Job, label: str, folder: Path, command: Sequence[str]) -> str:
    """The job's id. It runs in `folder`, by which it is recognized."""
    cluster = _Slurm(partitions=["*"]).slots(hidden=True)
    slots = _slots_for(job, cluster)
    options = JobOptions(
        _NAME_PREFIX + label,
        # Slurm accepts a time above the partition's limit, and then never starts the job.
        minutes=int(min(job.minutes, max(1, min(slot.max_minutes for slot in slots)))),
        # Other partitions' nodes too, since a site's plugin may move the job there.
        exclude=hostlist.ranges({slot.node for slot in cluster} - set(job.nodes)),
    )
    batch = ["--no-requeue", f"--chdir={folder}", f"--output={folder}/log", "--export=ALL"]
    body = node.script("agent/job.sh", folder=folder, nodes=",".join(job.nodes))
    script = f"#!/bin/sh\nset -- {shlex.join(command)}\n{body}"
    partitions, arguments = partitions_of(slots), [*job.options, *options.arguments(), *batch]
    try:
        return _Slurm().submit(partitions, arguments, stdin=script)
    except SlurmError as error:
        if "node configuration is not available" not in str(error):
            raise
        raise SlurmError(
            f"{error}\nIt asked for one of {_listed(job.nodes)} in {','.join(partitions)}, with "
            f"{' '.join(job.options)}. If a plugin moves jobs to another partition, set the "
            "class's partition to one that it leaves alone."
        ) from None


def _slots_for(job: Job, cluster: Sequence[Slot]) -> list[Slot]:
    if not (theirs := [slot for slot in cluster if slot.node in job.nodes]):
        raise SlurmError(f"Slurm lists none of {_listed(job.nodes)} in a partition. {CLOUD_ADVICE}")
    if slots := [slot for slot in theirs if slot.is_in(job.partitions or [""])]:
        return slots
    where = ",".join(filter(None, job.partitions)) or "the default partition"
    raise SlurmError(
        f"none of {_listed(job.nodes)} is in {where}. Set the class's partition, to "
        f"{' or '.join(partitions_of(theirs))}."
    )


def _listed(nodes: Sequence[str]) -> str:
    return ",".join(hostlist.ranges(nodes))


def withdraw(job_id: str) -> None:
    """Unless it has started meanwhile."""
    _Slurm().run("scancel", "--state=PENDING", job_id)


def build_jobs(user: int) -> list[QueuedJob]:
    """With those that have ended, for as long as Slurm remembers them."""
    return [job for job in _Slurm().jobs_of(user, "all") if job.name.startswith(_NAME_PREFIX)]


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
