"""The batch scheduler."""

from typing import Annotated, Literal

from pydantic import PositiveInt

from gpuprov.site.values import Many, Model, Name, NodePath, Size, Time, Word, shaped
from gpuprov.slurm.options import GpuRequest, JobOptions
from gpuprov.slurm.units import mebibytes

IncludedFile = Annotated[
    NodePath, shaped(r"[^\s#*%]+", "a path that Slurm can include, with no space, #, * or %")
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
    gpu_request: GpuRequest = "gres"
    """How a job names a GPU type: `--gres=gpu:TYPE:N`, `-C gpu=TYPE` or `--gpus-per-node`."""
    path: NodePath | None = None
    """The folder of Slurm's commands, where a plain ssh command does not find them."""
    build: BuildJob = BuildJob()
    include: Include | None = None

    def job(self, partition: str | None) -> JobOptions:
        """What gpuprov's own jobs start from. `partition` is the node class's, if it has one."""
        partition = partition or self.partition
        return JobOptions(
            account=self.account,
            partitions=[partition] if partition else [],
            qos=self.qos,
            mebibytes=mebibytes(self.build.memory),
            gpu_request=self.gpu_request,
        )
