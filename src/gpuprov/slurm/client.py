"""Running Slurm's commands on this machine."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

from gpuprov.slurm import SlurmError, limits
from gpuprov.slurm.jobs import JobRecord, parse_jobs
from gpuprov.slurm.nodes import SINFO_FORMAT, Slot, parse_sinfo
from gpuprov.slurm.options import GpuRequest, JobOptions
from gpuprov.slurm.variables import client_environment

# Not a timeout, after which the job may be in the queue all the same.
_REFUSED_IN_PARTITION = re.compile(
    r"(?i)partition|account|qos|time limit|count specification|more processors|permission denied"
    r"|configuration is not available"
)
_SEPARATOR = "\x1f"  # a job's comment or folder may hold any printable character


@dataclass(frozen=True)
class QueuedJob:
    id: str
    name: str
    state: str
    reason: str
    node: str
    time_left: str
    comment: str
    folder: str
    partitions: str = ""

    @property
    def never_starts(self) -> bool:
        return self.state == "PENDING" and limits.never_starts(self.reason, self.partitions)


@dataclass(frozen=True)
class Slurm:
    """A site's Slurm. Its fields are stored in ROOT/libexec/site.json."""

    account: str | None = None
    gpu_request: GpuRequest = "gres"
    path: str | None = None
    partitions: Sequence[str] = ("",)
    """An empty name stands for Slurm's default."""
    cluster: str | None = None
    reservation: str | None = None
    constraint: str | None = None
    request_memory: bool = True
    gpus: Mapping[str, dict[str, int]] = field(default_factory=dict)
    """Where GPUs are no gres: each node's by type, as the site declares them."""

    advice_if_missing: ClassVar[str] = "Is this a login node?"
    runs_own_jobs: ClassVar[bool] = False

    def environment(self, for_own_job: bool) -> dict[str, str]:
        """A job of gpuprov's own takes fewer options from variables than a user's does."""
        env = client_environment(for_own_job)
        if self.path:
            env["PATH"] = f"{self.path}:{env.get('PATH', os.defpath)}"
        return env

    @property
    def cluster_options(self) -> list[str]:
        """Not SLURM_CLUSTERS, by which a job's own steps would need to reach slurmdbd."""
        return [f"--clusters={self.cluster}"] if self.cluster else []

    def at_site(self, job: JobOptions) -> JobOptions:
        """With what the site asks of every job."""
        return replace(
            job,
            account=job.account or self.account,
            cluster=self.cluster,
            reservation=self.reservation,
            constraint=self.constraint,
            request_memory=self.request_memory,
            gpu_request=self.gpu_request,
        )

    def run(self, program: str, *arguments: str, stdin: str = "", seconds: int = 120) -> str:
        env = self.environment(self.runs_own_jobs)
        try:
            done = subprocess.run(
                [program, *self.cluster_options, *arguments],
                env=env | ({"SLURM_TIME_FORMAT": "%s"} if program == "squeue" else {}),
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
        if self.gpu_request == "none":
            slots = [replace(slot, gpus=self.gpus.get(slot.node, {})) for slot in slots]
        return slots if slots or hidden else self.slots(hidden=True)

    def submit(
        self, partitions: Sequence[str], options: Sequence[str], *script: str, stdin: str = ""
    ) -> str:
        """The job's id. Repeat a script's #SBATCH options here, or SBATCH_* variables beat them.

        Slurm refuses a list of partitions where associations are per partition, or where
        EnforcePartLimits=ALL and one will not do. The job then goes to the first that takes it.
        """
        refusals: dict[str, SlurmError] = {}
        for choice in dict.fromkeys([",".join(partitions), *partitions]):
            try:
                job_id = self._sbatch(*options, f"--partition={choice}", *script, stdin=stdin)
            except SlurmError as error:
                if len(partitions) == 1 or not _REFUSED_IN_PARTITION.search(str(error)):
                    raise
                refusals[choice] = error
                continue
            if refusals:
                listed = ",".join(partitions)
                print(f"Slurm refused {listed}, so the job is in {choice} alone.", file=sys.stderr)
            return job_id
        said = "\n".join(f"in {name}: {refusals[name]}" for name in partitions)
        raise SlurmError(f"every partition refused the job:\n{said}", refusals[choice].status)

    def _sbatch(self, *arguments: str, stdin: str = "") -> str:
        """The job's id."""
        answer = self.run("sbatch", "--parsable", *arguments, stdin=stdin)
        if not (ids := re.findall(r"^(\d+)(?:;\S+)?$", answer, re.MULTILINE)):
            raise SlurmError(f"sbatch gave no job id: {answer.strip()}")
        return str(ids[-1])

    def records(self, job_id: str) -> list[JobRecord]:
        """Of a job or an array's tasks. Slurm forgets each some minutes after it ends."""
        try:
            return parse_jobs(self.run("scontrol", "--all", "show", "job", job_id))
        except SlurmError as error:
            if "Invalid job id" in str(error):
                return []
            raise

    def hostnames(self, nodes: str | None) -> list[str]:
        local = replace(self, cluster=None)
        return local.run("scontrol", "show", "hostnames", nodes).split() if nodes else []

    def jobs_of(self, user: int, states: str) -> list[QueuedJob]:
        """Two requests. With any filter but one user or one job, squeue fetches the whole queue."""
        fields = ["%i", "%j", "%T", "%r", "%N", "%L", "%k", "%Z", "%P"]
        options = [f"--user={user}", f"--states={states}", f"--format={_SEPARATOR.join(fields)}"]
        listing = self.run("squeue", "--noheader", "--all", "--local", *options)
        rows = [line.split(_SEPARATOR) for line in listing.splitlines()]
        return [QueuedJob(*row) for row in rows if len(row) == len(fields)]
