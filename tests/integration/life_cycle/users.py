"""What two plain users do with a site's envs, and whether any of their work has lost its env."""

import re
import shutil
import time
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tests.integration.building import eventually
from tests.integration.users import as_user

USERS = ("labuser", "bob")


class BrokenPromiseError(AssertionError):
    """A job lost its env, or drift was green while users were locked out."""


@dataclass
class Work:
    user: str
    how: str
    path: str
    folder: Path
    job: str | None = None
    """None for a loop outside Slurm."""
    is_held: bool = False

    def says(self, name):
        return (self.folder / name).read_text().strip() if (self.folder / name).exists() else ""

    @property
    def has_ended(self):
        return (self.folder / "done").exists() or bool(self.says("lost"))

    def tell(self, name, text=""):
        (self.folder / f".{name}").write_text(text)
        (self.folder / f".{name}").rename(self.folder / name)


class Users:
    def __init__(self, lab):
        self.lab, self.live, self.finished, self._numbers = lab, [], 0, count()
        self.shell = {user: as_user(lab, "head", user) for user in USERS}
        shutil.copy(Path(__file__).with_name("job.sh"), lab.path("/shared/job.sh"))
        lab.path("/shared/job.sh").chmod(0o755)

    def running(self):
        return [work for work in self.live if work.job and work.says("started")]

    def start(self, user, how, env):
        """Returns the work, unless gpuprov refused it on the spot, which harms nobody."""
        work = self._new(user, f"{how} {env}")
        script, sbatch = f"/shared/job.sh {work.path}", "sbatch -o /dev/null --mem=1"
        if how == "loop":
            work.tell("loop")
        commands = {
            "submit": f"CLUSTER_GPU_ENV={env} submit_gpu_job {script} --n_gpus 0 --n_threads 1",
            "inherit": f"source activate_gpu_env {env} && {sbatch} {script}",
            "by name": f"{sbatch} {script} {env}",
            "loop": f"source activate_gpu_env {env} && (setsid {script} </dev/null &>/dev/null &)",
        }
        done = self.shell[user](commands[how])
        if done.rc:
            if not re.search("not built|has no|not published|being removed", done.stderr):
                raise BrokenPromiseError(f"{user} is locked out: {done.stderr}")
            return None
        work.job = None if how == "loop" else re.search(r"job (\d+)", done.stdout)[1]
        self.live.append(work)
        return work

    def chain(self, parent):
        """The parent submits a job that inherits its env, and ends."""
        child = self._new(parent.user, f"child of {parent.how}")
        parent.tell("chain", child.path)
        eventually(lambda: parent.has_ended)
        child.job = parent.says("child")
        self.live.append(child)
        return child

    def requeue(self, work):
        """It stays queued until `release`."""
        self.lab.slurm("scontrol", "requeuehold", work.job)
        eventually(lambda: self.state(work) == "PENDING")
        time.sleep(1)  # slurmd refuses a job that restarts in the second in which it was stopped.
        (work.folder / "started").unlink()
        work.is_held = True

    def release(self, work):
        self.lab.slurm("scontrol", "update", f"JobId={work.job}", "StartTime=now")
        self.lab.slurm("scontrol", "release", work.job)

    def state(self, work):
        return self.lab.slurm(
            "squeue", "--noheader", "--states=all", "-o%T", "-j", work.job
        ).strip()

    def finish(self, work):
        work.tell("stop")
        if work.is_held:
            self.release(work)
        eventually(lambda: work.has_ended or (work.job and self.state(work) == "FAILED"))
        if not work.has_ended:
            work.tell("lost", "it failed before its script began")
        eventually(lambda: not work.job or self.state(work) in ("COMPLETED", "FAILED"))

    def check(self):
        """From outside, so that looking renews no lease."""
        for work in self.live:
            prefix, lost = work.says("started"), work.says("lost")
            if prefix and not work.has_ended and not self.lab.path(f"{prefix}/bin/python").exists():
                lost = f"{prefix} was removed"
            if lost:
                raise BrokenPromiseError(f"{work.user}'s {work.how} lost its env: {lost}")
        self.finished += sum(work.has_ended for work in self.live)
        self.live = [work for work in self.live if not work.has_ended]

    def _new(self, user, how):
        path = f"/shared/work/{next(self._numbers)}"
        folder = self.lab.path(path)
        folder.mkdir(parents=True)
        folder.chmod(0o777)
        return Work(user, how, path, folder)
