"""The few things that a build asks of Slurm."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from gpuprov.node.agent import AgentError
from gpuprov.node.agent.plan import Job

_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Queued:
    id: str
    state: str
    reason: str
    node: str


def submit(job: Job, name: str, folder: Path, script: str) -> str:
    """The job's id. It runs in `folder`, by which `find` knows it again."""
    partitions = [f"--partition={','.join(job.partitions)}"] if job.partitions else []
    listing = _run("sinfo", "--noheader", "--Node", "--format=%N|%l|%P", *partitions)
    rows = [line.split("|") for line in listing.splitlines() if line.count("|") == 2]
    if not job.partitions:
        rows = [row for row in rows if row[2].endswith("*")]
    limits = [_minutes(limit) for node, limit, _ in rows if node in job.nodes]
    if not limits:
        where = ",".join(job.partitions) or "the default partition"
        raise AgentError(f"none of {','.join(job.nodes)} is in {where}. Set the class's partition.")
    # --nodelist would mean all of the nodes, not any of them.
    others = sorted({row[0] for row in rows} - set(job.nodes))
    options = [*job.options, *partitions, *([f"--exclude={','.join(others)}"] if others else [])]
    # Slurm accepts a time above the partition's limit, and then never starts the job.
    options += [
        f"--time={min(job.minutes, *limits):.0f}",
        "--nodes=1",
        "--ntasks=1",
        "--no-requeue",
    ]
    options += [f"--job-name={name}", f"--chdir={folder}", f"--output={folder}/log", "--export=ALL"]
    return _run("sbatch", "--parsable", *options, stdin=script).split()[-1].partition(";")[0]


def find(name: str, folder: Path) -> Queued | None:
    """By name and folder, since whoever submitted the job may have died before noting its id."""
    listing = _run("squeue", "--noheader", "--all", f"--name={name}", "--format=%i|%T|%N|%Z|%r")
    for line in listing.splitlines():
        job_id, state, node, job_folder, reason = line.split("|", 4)
        if job_folder == str(folder):
            return Queued(job_id, state, reason, node)
    return None


def final_state(job_id: str) -> str | None:
    """None once Slurm has forgotten the job."""
    try:
        match = re.search(r"\bJobState=(\w+)", _run("scontrol", "show", "job", job_id))
    except AgentError:
        return None
    return match[1] if match else None


def oldest_submission() -> dict[str, float | str | bool | None]:
    """The oldest job that has not ended, and whether Slurm hides other users' jobs."""
    listing = _run("squeue", "--noheader", "--all", "--format=%V %i")
    jobs = [(float(at), job) for at, job in map(str.split, listing.splitlines()) if at.isdigit()]
    at, job = min(jobs, default=(None, None))
    hidden = re.search(r"^PrivateData\s*=.*jobs", _run("scontrol", "show", "config"), re.MULTILINE)
    return {"at": at, "job": job, "hidden": bool(hidden)}


def _minutes(limit: str) -> float:
    match = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", limit)
    if not match:
        return float("inf")
    days, hours, minutes = (int(part or 0) for part in match.groups())
    return max(1, days * 1440 + hours * 60 + minutes)


def _run(*command: str, stdin: str = "") -> str:
    # The admin's own defaults would change what these commands select and print.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SINFO_"))}
    try:
        done = subprocess.run(
            command,
            input=stdin,
            env=env | {"SLURM_TIME_FORMAT": "%s"},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except FileNotFoundError:
        raise AgentError(f"{command[0]} is not on the PATH. Set scheduler.path.") from None
    except subprocess.TimeoutExpired:
        raise AgentError(f"{command[0]} did not answer within {_TIMEOUT_SECONDS} s") from None
    if done.returncode:
        raise AgentError(done.stderr.strip() or f"{command[0]} failed")
    return done.stdout
