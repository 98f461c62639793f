"""The batch scheduler."""

import shlex
from typing import Annotated, Literal

from pydantic import PositiveInt

from gpuprov.site.values import Many, Model, Name, NodePath, Size, Time, Word, shaped
from gpuprov.slurm.client import Slurm
from gpuprov.slurm.options import GpuRequest, JobOptions
from gpuprov.slurm.units import mebibytes

IncludedFile = Annotated[
    NodePath, shaped(r"[^\s#*%]+", "a path that Slurm can include, with no space, #, * or %")
]
Constraint = Annotated[
    str, shaped(r"[\w.=:+@/*!&|,()\[\]-]+", "features as --constraint takes them, such as gpu&ib")
]


class BuildJob(Model):
    cpus: PositiveInt = 4
    memory: Size = "8G"
    time: Time = "2:00:00"
    options: Many[Annotated[str, shaped(r"--\w[^\n\0]*", "an option, such as --qos=high")]] = ()
    """More for sbatch."""
    wait: Time = "12:00:00"
    """How long a deploy waits for the job to start. The job stays queued after that."""


class Include(Model):
    """Files of gpuprov's own, which slurm.conf and gres.conf include."""

    slurm_conf: IncludedFile
    gres_conf: IncludedFile
    node: Name | None = None
    """Where they are written. By default on the first login node."""


class Scheduler(Model):
    kind: Literal["slurm"] = "slurm"
    partition: Name | None = None
    account: Word | None = None
    qos: Word | None = None
    cluster: Name | None = None
    """As --clusters names it, where it is not the login node's default."""
    reservation: Word | None = None
    constraint: Constraint | None = None
    """Features that every job must ask for."""
    request_memory: bool = True
    """False where Slurm refuses jobs that ask for memory."""
    gpu_request: GpuRequest = "gres"
    """How a job names a GPU type: `--gres=gpu:TYPE:N`, `-C gpu=TYPE` or `--gpus-per-node`.

    With `none`, GPUs are no gres, and a job that needs one takes a whole node.
    """
    path: NodePath | None = None
    """The folder of Slurm's commands, where a plain ssh command does not find them."""
    build: BuildJob = BuildJob()
    include: Include | None = None

    @property
    def client(self) -> Slurm:
        return Slurm(
            account=self.account,
            gpu_request=self.gpu_request,
            path=self.path,
            cluster=self.cluster,
            reservation=self.reservation,
            constraint=self.constraint,
            request_memory=self.request_memory,
        )

    @property
    def shell_setup(self) -> str:
        """Lines of sh, after which Slurm's commands are found, and talk to the site's cluster."""
        path = f'PATH={shlex.quote(self.path)}:"$PATH"\n' if self.path else ""
        return path + (f"export SLURM_CLUSTERS={self.cluster}\n" if self.cluster else "")

    def job(self, partition: str | None) -> JobOptions:
        """What gpuprov's own jobs start from. `partition` is the node class's, if it has one."""
        partition = partition or self.partition
        job = JobOptions(
            partitions=[partition] if partition else [],
            qos=self.qos,
            mebibytes=mebibytes(self.build.memory),
        )
        return self.client.at_site(job)
