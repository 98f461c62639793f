"""Running Slurm's commands on this machine."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from gpuprov.slurm import SlurmError
from gpuprov.slurm.jobs import JobRecord, parse_jobs
from gpuprov.slurm.nodes import SINFO_FORMAT, Slot, parse_sinfo
from gpuprov.slurm.options import GpuRequest

_CLIENT_SETTINGS = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
_OUTPUT_SETTINGS = ("SQUEUE_", "SINFO_", "SCANCEL_")
_JOB_VARIABLES = ("SLURM_", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
_SEPARATOR = "\x1f"  # a job's comment or folder may hold any printable character


@dataclass(frozen=True)
class QueuedJob:
    id: str
    state: str
    reason: str
    node: str
    time_left: str
    comment: str
    folder: str


@dataclass(frozen=True)
class Slurm:
    """A site's Slurm. Its fields are stored in ROOT/libexec/site.json."""

    account: str | None = None
    gpu_request: GpuRequest = "gres"
    path: str | None = None
    partitions: Sequence[str] = ("",)
    """An empty name stands for Slurm's default."""

    advice_if_missing: ClassVar[str] = "Is this a login node?"

    @property
    def environment(self) -> dict[str, str]:
        """Without the user's output formats, or the job that this shell may be a part of."""
        unwanted = _OUTPUT_SETTINGS + (_JOB_VARIABLES if "SLURM_JOB_ID" in os.environ else ())
        env = {
            name: value
            for name, value in os.environ.items()
            if name in _CLIENT_SETTINGS or not name.startswith(unwanted)
        }
        if self.path:
            env["PATH"] = f"{self.path}:{env.get('PATH', os.defpath)}"
        return env

    def run(self, program: str, *arguments: str, stdin: str = "", seconds: int = 120) -> str:
        try:
            done = subprocess.run(
                [program, *arguments],
                env=self.environment | ({"SLURM_TIME_FORMAT": "%s"} if program == "squeue" else {}),
                input=stdin,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=seconds,
            )
        except FileNotFoundError:
            raise SlurmError(f"{program} is not on the PATH. {self.advice_if_missing}") from None
        except subprocess.TimeoutExpired:
            raise SlurmError(f"{program} did not answer in {seconds} s") from None
        if done.returncode:
            raise SlurmError(done.stderr.strip() or f"{program} failed", done.returncode)
        sys.stderr.write(done.stderr)
        return done.stdout

    def slots(self, hidden: bool = False) -> list[Slot]:
        """Hidden partitions are a last resort, as --all also shows those closed to this user."""
        options = ["--noheader", "--Node", f"--format={SINFO_FORMAT}"]
        listing = self.run("sinfo", *options, *(["--all"] if hidden else []))
        slots = parse_sinfo(listing, self.partitions, self.gpu_request == "feature")
        return slots if slots or hidden else self.slots(hidden=True)

    def submit(self, *arguments: str, stdin: str = "") -> str:
        """The job's id. Repeat a script's #SBATCH options here, or SBATCH_* variables beat them."""
        answer = self.run("sbatch", "--parsable", *arguments, stdin=stdin)
        if not (ids := re.findall(r"^(\d+)(?:;\S+)?$", answer, re.MULTILINE)):
            raise SlurmError(f"sbatch gave no job id: {answer.strip()}")
        return str(ids[-1])

    def queue(self, fields: str, *filters: str) -> list[list[str]]:
        """Dates are in Unix time. Filtering by id would fail once Slurm forgets a job."""
        form = _SEPARATOR.join(fields.split())
        listing = self.run("squeue", "--noheader", "--all", f"--format={form}", *filters)
        rows = [line.split(_SEPARATOR) for line in listing.splitlines()]
        return [row for row in rows if len(row) == len(fields.split())]

    def records(self, job_id: str) -> list[JobRecord]:
        """Of a job or an array's tasks. Slurm forgets each some minutes after it ends."""
        try:
            return parse_jobs(self.run("scontrol", "--all", "show", "job", job_id))
        except SlurmError as error:
            if "Invalid job id" in str(error):
                return []
            raise

    def hostnames(self, nodes: str | None) -> list[str]:
        return self.run("scontrol", "show", "hostnames", nodes).split() if nodes else []

    def jobs_named(self, name: str, *filters: str) -> list[QueuedJob]:
        rows = self.queue("%i %T %r %N %L %k %Z", f"--name={name}", *filters)
        return [QueuedJob(*row) for row in rows]
