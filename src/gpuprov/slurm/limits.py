"""What Slurm says of a job that meets a limit of its QOS or its association."""

import re

# Limits on a user's or a group's jobs together are not among these: other jobs' ends lift them.
# Nor is PartitionTimeLimit, which a job with --time-min shows until backfill starts it.
_ON_EACH_JOB = re.compile(r"(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+")
_SUBMIT_LIMIT = re.compile(r"\b(QOS|Assoc)?(Max|Grp)SubmitJob")


def never_starts(reason: str, partitions: str) -> bool:
    """Of a pending job. In several partitions, the reason tells of only one of them."""
    return bool(_ON_EACH_JOB.fullmatch(reason)) and "," not in partitions


def outside_limits(reason: str) -> str:
    return f"what it asks for is outside the limits of its QOS or account ({reason})"


def is_queue_full(refusal: object) -> bool:
    """Whether sbatch or srun would have taken the job, if fewer had been submitted."""
    return bool(_SUBMIT_LIMIT.search(str(refusal)))
