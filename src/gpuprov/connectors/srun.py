"""Commands as Slurm jobs, for nodes that refuse ssh. Nothing stays allocated between them."""

import math
import shlex
from dataclasses import replace

from gpuprov.connectors.channel import UnreachableError
from gpuprov.connectors.pool import Pool
from gpuprov.connectors.session import Command
from gpuprov.site import Site
from gpuprov.slurm.nodes import SlurmNode
from gpuprov.slurm.srun import BUSY_STATUS, MISPLACED, own_job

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
        site, node = self._site, self._node
        assert site.scheduler
        job = replace(
            site.scheduler.job(site.compute[site.class_of[node.name]].partition),
            name="gpuprov",
            minutes=math.ceil(seconds / 60) + 1 if seconds else None,
            gpus=node.gpu_count,  # where Slurm confines devices, a job sees only those it asked for
            wait_seconds=site.connection.queue_wait,
        )
        return shlex.join(
            ["exec", *own_job(job.on_any_of([node]), [node.name], site.scheduler.path)]
        )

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
        if status and (
            moved := [line for line in stderr.splitlines() if line.startswith(MISPLACED)]
        ):
            raise UnreachableError(moved[0])
        refusals = [line for line in stderr.splitlines() if line.startswith("srun: error")]
        if status and any(_NOT_STARTED in line for line in refusals):
            if status == BUSY_STATUS:
                wait = self._site.connection.queue_wait
                raise BusyError(f"busy: Slurm did not free it within {wait} s")
            raise UnreachableError("; ".join(refusals))
