"""The batch scheduler."""

from typing import Annotated, Literal

from pydantic import PositiveInt

from gpuprov.site.values import Many, Model, Name, NodePath, Size, Time, Word, shaped


class BuildJob(Model):
    cpus: PositiveInt = 4
    memory: Size = "8G"
    time: Time = "2:00:00"
    options: Many[Annotated[str, shaped(r"--\w[^\n\0]*", "an option, such as --qos=high")]] = ()
    """More for sbatch."""
    wait: Time = "12:00:00"
    """How long a deploy waits for the job to start. The job stays queued after that."""


class Scheduler(Model):
    kind: Literal["slurm"] = "slurm"
    partition: Name | None = None
    account: Word | None = None
    qos: Word | None = None
    gpu_request: Literal["gres", "feature", "gpus-per-node"] = "gres"
    """How a job names a GPU type: `--gres=gpu:TYPE:N`, `-C gpu=TYPE` or `--gpus-per-node`."""
    path: NodePath | None = None
    """The folder of Slurm's commands, where a plain ssh command does not find them."""
    build: BuildJob = BuildJob()

    def gpu_options(self, count: int, gpu_type: str | None = None) -> list[str]:
        """The sbatch or srun options that ask for GPUs in this site's way."""
        typed = f"{gpu_type}:{count}" if gpu_type else str(count)
        if self.gpu_request == "feature":
            return [f"--gres=gpu:{count}", *([f"--constraint=gpu={gpu_type}"] if gpu_type else [])]
        return [f"--gres=gpu:{typed}" if self.gpu_request == "gres" else f"--gpus-per-node={typed}"]
