"""--wait: following a job to its end, through any requeue."""

import os
import time
from pathlib import Path

from gpuprov.node.commands import CommandError, note
from gpuprov.node.commands.job import Job
from gpuprov.node.commands.request import indexes
from gpuprov.slurm import SlurmError
from gpuprov.slurm.client import Slurm
from gpuprov.slurm.jobs import JobRecord
from gpuprov.slurm.limits import outside_limits
from gpuprov.slurm.pace import Pace

_MAX_QUERY_FAILURES = 10
_FORGOTTEN = "ended, and Slurm no longer knows how"


def wait(job: Job, slurm: Slurm, job_id: str, log: Path) -> int:
    """Slurm has the last word, since a script may exit 0 when it is cancelled.

    The job also writes its status. That shows when to ask, and outlasts Slurm's record.
    """
    results = {task: job.result(task) for task in job.request.tasks}
    try:
        records = _follow(slurm, job_id, list(results.values()))
    except KeyboardInterrupt:
        raise CommandError(f"job {job_id} goes on. {_how_to_end(slurm, job_id)}", 130) from None
    outcomes = {_outcome(records.get(task), path) for task, path in results.items()}
    for path in results.values():
        path.unlink(missing_ok=True)
    status = max(status for status, _ in outcomes)
    if remarks := sorted(remark for _, remark in outcomes if remark):
        raise CommandError(f"job {job_id} {' and '.join(dict.fromkeys(remarks))}.", status)
    print(f"Job {job_id} ended with status {status}")
    nodes = sorted({record.node for record in records.values() if record.state == "FAILED"})
    if nodes and not _has_log(log):
        raise CommandError(
            f"the job left no log, so {', '.join(nodes)} cannot write to {log.parent}, or has a "
            "folder of its own by that name.",
            status,
        )
    return status


def _follow(slurm: Slurm, job_id: str, results: list[Path]) -> dict[str, JobRecord]:
    """The final record of each task that Slurm was seen to end."""
    latest: dict[str, JobRecord] = {}
    restarts, failures, all_written, was_told = 0, 0, False, False
    began, pace = time.monotonic(), Pace()
    while True:
        time.sleep(min(2, 0.2 + (time.monotonic() - began) / 100))
        present = set(os.listdir(results[0].parent))  # which also makes an NFS client look again
        was_written, all_written = all_written, all(path.name in present for path in results)
        if all_written and not was_written:
            began = time.monotonic()
            pace.restart()
        if not pace.is_due():
            continue
        try:
            records, failures = slurm.records(job_id), 0
        except SlurmError:
            if (failures := failures + 1) > _MAX_QUERY_FAILURES:
                raise
            continue
        latest |= {task: record for record in records for task in indexes(record.task)}
        if (most := max((record.restarts for record in records), default=0)) > restarts:
            restarts = most
            print(f"Job {job_id} was requeued. Its log goes on in the same file.")
        if not was_told and (held := next((r for r in records if r.never_starts), None)):
            why, was_told = outside_limits(held.reason), True
            note(f"job {job_id} will not start, as {why}. {_how_to_end(slurm, job_id)}")
        if all(record.has_ended for record in records):
            return {task: record for task, record in latest.items() if record.has_ended}


def _how_to_end(slurm: Slurm, job_id: str) -> str:
    return " ".join(["To end it: scancel", *slurm.cluster_options, job_id])


def _outcome(record: JobRecord | None, result: Path) -> tuple[int, str]:
    """The exit status, and what became of the job if the script did not end it."""
    text = result.read_text().strip() if result.exists() else ""
    written = int(text) if text.isdecimal() else None
    if record is None:
        return (1, _FORGOTTEN) if written is None else (written, "")
    if record.state == "COMPLETED":
        return 0, ""
    if record.state == "FAILED":
        return record.exit_code or (128 + record.signal if record.signal else 1), ""
    reason = ", as its dependency failed" if record.reason.startswith("Dependency") else ""
    return written or 1, f"ended as {record.state}{reason}"


def _has_log(log: Path) -> bool:
    """Its name may hold a *, and any other character."""
    return any(Path("/").glob(str(log.relative_to("/")).replace("[", "[[]")))
