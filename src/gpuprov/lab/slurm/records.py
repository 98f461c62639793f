"""Slurm's records of a lab's jobs."""

import re

from gpuprov.lab.folder import Folder


def parse_jobs(text: str) -> list[dict[str, str]]:
    """The records that `scontrol --oneliner show job` prints, oldest first."""
    jobs = [
        dict(re.findall(r"([\w:/]+)=(.*?)(?= +[A-Z][\w:/]*=| *$)", line))
        for line in text.splitlines()
        if line.startswith("JobId=")
    ]
    return sorted(jobs, key=lambda job: int(job["JobId"]))


def first_job_id(folder: Folder) -> int:
    """Each start has an empty queue, but the disks may still name the jobs of the last."""
    log = folder.logs / "slurmctld.log"
    used = re.findall(r"JobId=(\d+)", log.read_text(errors="replace")) if log.exists() else []
    return max(map(int, used), default=0) + 1
