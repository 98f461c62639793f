"""How a build's job fares. Its own files tell when it starts and ends, which Slurm confirms."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gpuprov.node.agent import records, slurm
from gpuprov.node.agent.job_lists import JobList, JobLists
from gpuprov.node.agent.protocol import InProgress
from gpuprov.slurm import SlurmError
from gpuprov.slurm.jobs import ENDED
from gpuprov.slurm.limits import outside_limits
from gpuprov.slurm.srun import MISPLACED, MISPLACED_CURE

_SILENCE_SECONDS = 20
"""Several heartbeats."""


@dataclass(frozen=True)
class BuildJob:
    root: Path
    folder: Path

    def progress(self) -> InProgress | None:
        """Asks Slurm. None if the job has ended, or is hidden."""
        return self._according_to(self._lists.ask())

    def presumed_progress(self, may_be_hidden: bool) -> InProgress | None:
        """Without a request to Slurm. None where it is time to make one."""
        with suppress(OSError):
            os.listdir(self.folder)  # makes an NFS client look again
        last, stopped = self._lists.last(), self._stopped()
        # Slurm takes a moment over a job's end, and at times hours. So the pauses double.
        if stopped and time.time() - last.asked > max(1, abs(last.asked - stopped)):
            return None
        if self._withdraw_if_hopeless(last) or self._lists.take_turn():
            return None
        if progress := self._according_to(last):
            return progress
        runner = records.read(self.folder / "runner.json")
        if may_be_hidden or last.asked <= runner.get("submitted", 0):
            return self._running() or InProgress("queued", f"queued as job {runner.get('job')}")
        return None

    def ending(self) -> str | None:
        """Why it left no result, once `progress` has found it gone."""
        runner = records.read(self.folder / "runner.json")
        if not (job_id := runner.get("job")):
            return None
        if (limit := runner.get("limit")) and not self._started():
            cure = (
                "Change the time, cpus, memory or options under scheduler.build, or scheduler.qos"
            )
            return f"job {job_id} was cancelled, as {outside_limits(limit)}. {cure}"
        nodes = records.read(self.folder / "plan.json")["job"]["nodes"]
        if (started := self._started()) and started[1] not in nodes:
            where = f"{MISPLACED} {started[1]}, which it did not ask for"
            return f"job {job_id} built nothing. {where}. {MISPLACED_CURE}"
        job = self._lists.last().job_in(self.folder)
        return f"job {job_id} ended {job.state if job else 'early'}"

    @property
    def _lists(self) -> JobLists:
        return JobLists(self.root, self.folder.stat().st_uid)

    def _withdraw_if_hopeless(self, listed: JobList) -> bool:
        """Left in the queue, it would be rejoined even by a deploy that asks for less."""
        job, path = listed.job_in(self.folder), self.folder / "runner.json"
        if not (job and job.never_starts) or "limit" in (runner := records.read(path)):
            return False
        records.write(path, runner | {"job": job.id, "limit": job.reason})
        with suppress(SlurmError):  # It may be another admin's.
            slurm.withdraw(job.id)
        return True

    def _according_to(self, listed: JobList) -> InProgress | None:
        if listed.error:
            running = not self._stopped() and self._running()
            return running or InProgress("unknown", f"Slurm does not answer: {listed.error}")
        if not (job := listed.job_in(self.folder)) or job.state in ENDED:
            return None
        if job.state not in ("PENDING", "CONFIGURING"):
            return self._running() or InProgress(
                "running", f"running as job {job.id} on {job.node}"
            )
        reason = "" if job.reason == "None" else f" ({job.reason})"
        return self._running() or InProgress("queued", f"queued as job {job.id}{reason}")

    def _running(self) -> InProgress | None:
        started = self._started()
        return (
            InProgress("running", "running as job {} on {}".format(*started)) if started else None
        )

    def _started(self) -> list[str]:
        """The job's id and node, as job.sh notes them."""
        path = self.folder / "started"
        words = path.read_text().split() if path.exists() else []
        return words if len(words) == 2 else []

    def _stopped(self) -> float | None:
        """When the job said that it ends, or else fell silent."""
        ended, heartbeat = self.folder / "ended", self.folder / "heartbeat"
        if ended.exists():
            return ended.stat().st_mtime
        if (
            heartbeat.exists()
            and (at := heartbeat.stat().st_mtime + _SILENCE_SECONDS) < time.time()
        ):
            return at
        return None
