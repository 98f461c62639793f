"""Commands as Slurm jobs, for nodes that refuse ssh. Nothing stays allocated between them."""

import math
import shlex
from dataclasses import replace

from gpuprov.connectors.channel import UnreachableError
from gpuprov.connectors.pool import Pool
from gpuprov.connectors.session import Command
from gpuprov.probe.slurm import SlurmNode
from gpuprov.site import Site
from gpuprov.site.values import mebibytes

_BUSY_STATUS = 75
_NOT_STARTED = "Unable to allocate resources"
_START_SECONDS = 30


class BusyError(UnreachableError):
    """The node did not come free in time."""


class Srun:
    def __init__(self, site: Site, node: SlurmNode) -> None:
        self._site = site
        self._node = node

    @staticmethod
    def start_seconds(site: Site) -> int:
        return site.connection.queue_wait + _START_SECONDS

    def prefix(self, seconds: float | None) -> str:
        """What to put before a command on the login node, to run it on this node."""
        scheduler = self._site.scheduler
        assert scheduler
        node = self._node
        partition = self._site.compute[self._site.class_of[node.name]].partition
        partition = partition or scheduler.partition
        memory = mebibytes(scheduler.build.memory)
        values = {
            "job-name": "gpuprov",
            "nodelist": node.name,
            "nodes": 1,
            "ntasks": 1,
            "mem": min(memory, node.memory_mib or memory),
            "immediate": self._site.connection.queue_wait,
            "time": math.ceil(seconds / 60) + 1 if seconds else None,
            "partition": partition if partition in node.partitions else ",".join(node.partitions),
            "account": scheduler.account,
            "qos": scheduler.qos,
        }
        options = [f"--{name}={value}" for name, value in values.items() if value]
        # Where Slurm confines devices, a job sees no GPU but those that it asked for.
        if gpus := sum(gres.count for gres in node.gpus):
            options += scheduler.gpu_options(gpus)
        srun = f"{scheduler.path}/srun" if scheduler.path else "srun"
        # Inside another job, srun would start a step of that job.
        settings = [
            "-u",
            "SLURM_JOB_ID",
            "-u",
            "SLURM_JOBID",
            f"SLURM_EXIT_IMMEDIATE={_BUSY_STATUS}",
        ]
        return shlex.join(["exec", "env", *settings, srun, "--quiet", *options])

    def run(self, login: Pool, command: Command) -> int:
        stderr = bytearray()
        # The time in the queue does not count against the command's own.
        bound = f"timeout -k 2 {command.timeout}" if command.timeout else ""
        job = replace(
            command,
            text=f"{self.prefix(command.timeout)} {bound} sh -c {shlex.quote(command.text)}",
            stderr=stderr.extend,
            timeout=command.timeout and command.timeout + self.start_seconds(self._site),
        )
        status = login.run(job)
        self.raise_unless_started(status, stderr.decode(errors="replace"))
        lines = bytes(stderr).splitlines(keepends=True)
        command.stderr(b"".join(line for line in lines if not line.startswith(b"srun: ")))
        if command.timeout and status in (124, 137):
            raise TimeoutError
        return status

    def raise_unless_started(self, status: int | None, stderr: str) -> None:
        refusals = [line for line in stderr.splitlines() if line.startswith("srun: error")]
        if status and any(_NOT_STARTED in line for line in refusals):
            if status == _BUSY_STATUS:
                wait = self._site.connection.queue_wait
                raise BusyError(f"busy: Slurm did not free it within {wait} s")
            raise UnreachableError("; ".join(refusals))
