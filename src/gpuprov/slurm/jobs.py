"""Jobs as `scontrol show job` reports them."""

import re
from dataclasses import dataclass

from gpuprov.slurm import limits

ENDED = {
    *("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "BOOT_FAIL"),
    *("DEADLINE", "PREEMPTED"),
}


@dataclass(frozen=True)
class JobRecord:
    task: str
    """Its index in an array, or a range of those that have not started. Empty for a plain job."""
    state: str
    reason: str
    restarts: int
    exit_code: int
    signal: int
    node: str
    output: str
    partitions: str = ""

    @property
    def has_ended(self) -> bool:
        """A job that is being requeued goes from COMPLETING to PENDING."""
        return self.state in ENDED

    @property
    def never_starts(self) -> bool:
        return self.state == "PENDING" and limits.never_starts(self.reason, self.partitions)


def parse_jobs(text: str) -> list[JobRecord]:
    return [_job(record) for record in re.split(r"(?m)^(?=JobId=\d)", text)[1:]]


def _job(record: str) -> JobRecord:
    def value(pattern: str) -> str:
        match = re.search(pattern, record, re.MULTILINE)
        return match[1] if match else ""

    return JobRecord(
        task=value(r"\AJobId=\d+ ArrayJobId=\d+ ArrayTaskId=(\S+)"),
        state=value(r"^ +JobState=(\S+)"),
        reason=value(r"^ +JobState=\S+ Reason=(\S+)"),
        restarts=int(value(r"^ +Requeue=.* Restarts=(\d+)") or 0),
        exit_code=int(value(r"^ +Requeue=.* ExitCode=(\d+)") or 0),
        signal=int(value(r"^ +Requeue=.* ExitCode=\d+:(\d+)") or 0),
        node=value(r"^ +BatchHost=(\S+)"),
        partitions=value(r"^ +Partition=(\S+)"),
        output=value(r"^ +StdOut=(.*)"),
    )
