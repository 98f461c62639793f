"""An admin's jobs as Slurm last listed them. Every build that waits under a root shares this."""

import os
import time
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

from gpuprov.node.agent import records, slurm
from gpuprov.slurm import SlurmError
from gpuprov.slurm.client import QueuedJob
from gpuprov.slurm.jobs import ENDED
from gpuprov.slurm.pace import LONGEST_PAUSE_SECONDS

_COURTESY_SECONDS = 5


@dataclass(frozen=True)
class JobList:
    asked: float
    jobs: list[QueuedJob]
    error: str = ""

    def job_in(self, folder: Path) -> QueuedJob | None:
        """By folder, since whoever submitted the job may have died before noting its id.

        Slurm also lists, as failed, a submission that it has refused.
        """
        jobs = [job for job in self.jobs if job.folder == str(folder)]
        return max(jobs, key=lambda job: (job.state not in ENDED, job.id.zfill(20)), default=None)


@dataclass(frozen=True)
class JobLists:
    root: Path
    owner: int

    def last(self) -> JobList:
        record = records.read(self._file)
        jobs = [QueuedJob(*row) for row in record.get("jobs", ())]
        return JobList(record.get("asked", 0.0), jobs, record.get("error", ""))

    def ask(self) -> JobList:
        asked = time.time()
        try:
            answer = JobList(asked, slurm.build_jobs(self.owner))
        except SlurmError as error:
            answer = JobList(asked, [], str(error))
        with suppress(OSError):  # A full disk must not keep gc from asking.
            records.write(self._file, asdict(answer) | {"jobs": list(map(astuple, answer.jobs))})
        return answer

    def take_turn(self) -> bool:
        """True for one caller in each period, whatever its host and whoever it runs as."""
        period, into = divmod(time.time(), LONGEST_PAUSE_SECONDS)
        last_period = self.last().asked // LONGEST_PAUSE_SECONDS
        # Whoever had the last turn lets those go first who wait for another list.
        if last_period == period or (last_period == period - 1 and into < _COURTESY_SECONDS):
            return False
        turn = self._file.with_name(f"turn-{period:.0f}")
        try:
            turn.mkdir(parents=True)
        except FileExistsError:
            return False
        except OSError:  # Then nothing can be shared, and each waiter has to ask for itself.
            return into < 1
        for earlier in turn.parent.glob("turn-*"):
            if int(earlier.name[5:]) < period - 1:
                with suppress(OSError):
                    earlier.rmdir()
        return True

    @property
    def _file(self) -> Path:
        """Under PrivateData, what Slurm lists depends on who asks."""
        return self.root / "state" / "jobs" / f"{self.owner}-for-{os.getuid()}.json"
