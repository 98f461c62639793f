"""The script that a job runs, with a scheduler or without."""

import os
import secrets
import shutil
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from gpuprov.node.commands import RefusalError, envs, quote
from gpuprov.node.commands.request import Request
from gpuprov.node.commands.resources import requested
from gpuprov.node.commands.script import Script
from gpuprov.node.commands.settings import Settings, submissions, user_folder
from gpuprov.slurm.options import JobOptions


@dataclass(frozen=True)
class Job:
    settings: Settings
    request: Request
    script: Script
    stamp: str = field(
        default_factory=lambda: time.strftime("%Y%m%d-%H%M%S-") + secrets.token_hex(3)
    )

    @cached_property
    def resources(self) -> JobOptions:
        request, defaults = self.request, self.settings.jobs
        tasks = request.count("n_tasks")
        if "n_tasks" in request.origins and (tasks or 1) > 1:
            defaults = defaults | {"cpus": None}  # as sbatch's default is one for each task
        wanted = requested(defaults, request.given)
        if "mpi" in request.given:
            tasks = tasks or wanted.gpus
        return replace(
            wanted,
            account=request.account,
            nodes=request.count("n_nodes") or 1,
            tasks_per_node=(tasks or 1) if request.asks_for_launch else tasks,
        )

    @property
    def launch(self) -> str:
        """How job.sh starts the command: see there."""
        if "interactive" in self.request.given:  # which is a task already
            return ""
        if self.request.asks_for_launch and not self.script.starts_tasks:
            return "mpi" if "mpi" in self.request.given else "srun"
        signal = self.request.others.get("signal") or ""
        return "exec" if "B" in signal.rpartition(":")[0].upper() else ""

    @property
    def _tasks(self) -> str:
        """See job_tasks in job.sh."""
        script = self.script
        if not self.settings.scheduler:
            return ""
        is_batch_script = script.starts_tasks or "n_tasks" in self.request.origins
        return "counted" if is_batch_script and script.reads_task_count else "slurm"

    @property
    def env(self) -> str:
        return envs.env_name(self.settings)

    @property
    def folder(self) -> Path:
        return Path(self.request.others.get("chdir") or ".").absolute()

    @property
    def path(self) -> Path:
        return Path.home() / ".gpu_submissions" / f"{self.request.name}.{self.stamp}.sh"

    @property
    def logs(self) -> Path:
        key = "scratch_logs" if self.request.logs_to_scratch else "logs"
        return user_folder(self.settings.jobs[key])

    def result(self, task: str) -> Path:
        """Where the job leaves its exit status for --wait."""
        return Path(f"{self.path}.status.{task}")

    def text(
        self, archs: Collection[str], head: Sequence[str] = (), partitions: Sequence[str] = ()
    ) -> str:
        jobs, slurm = self.settings.jobs, self.settings.scheduler
        self._require_programs(archs)
        variables = {
            "job_root": self.settings.root,
            "job_env": self.env,
            "job_gpus": str(self.resources.gpus),
            "job_result": f"{self.path}.status" if slurm and "wait" in self.request.given else "",
            "job_folder": str(self.folder),
            "job_script": str(self.script.path or ""),
            "job_launch": self.launch,
            "job_slurm": (slurm and slurm.path) or "",
            "job_partitions": ",".join(partitions),
            "job_tasks": self._tasks,
        }
        command = self.script.command
        if self.launch == "mpi" and self.script.path and command[0] == "python":
            # Otherwise a rank that fails waits for the others, in MPI_Finalize.
            command = ["python", "-m", "mpi4py", *command[1:]]
        lines = [
            "#!/bin/bash -l" if jobs["login_shell"] else "#!/bin/bash",
            *head,
            "",
            *(f"{name}={quote(value)}" for name, value in variables.items()),
            f"job_report=({quote(*jobs['report'])})",
            f"set -- {quote(*command)}",
            f". {Path(__file__).with_name('job.sh')}",
        ]
        return "\n".join(lines) + "\n"

    def write(self, text: str) -> list[str]:
        """Returns the command that runs it. Homes are often mounted noexec."""
        (submissions() / self.path.name).write_bytes(os.fsencode(text))
        return ["bash", *(["-l"] if self.settings.jobs["login_shell"] else []), str(self.path)]

    def _require_programs(self, archs: Collection[str]) -> None:
        if not self.folder.is_dir():
            raise RefusalError(f"there is no folder {self.folder}", "chdir")
        name = self.script.command[0] if self.script.command else None
        if not (name is None or self.script.path or self._is_program(name, archs)):
            raise RefusalError(f"there is no script {name!r} in {os.getcwd()}")
        if self.launch != "mpi" or not self.env:
            return
        if self.script.path and name == "python":
            envs.require_package(self.settings, self.env, archs, "mpi4py", "--mpi")
        may_be_in_module = any(envs.has_modules(self.settings, self.env, arch) for arch in archs)
        if not (may_be_in_module or self._is_program("mpiexec", archs)):
            raise RefusalError(f"--mpi needs mpiexec, and {self.env} has none. Use --n_tasks.")

    def _is_program(self, name: str, archs: Collection[str]) -> bool:
        def is_on(arch: str) -> bool:
            places = envs.folders(self.settings, self.env, arch)
            return any((place / "bin" / name).is_file() for place in places)

        if not name or "/" in name:
            return False
        if name in ("srun", "mpirun", "mpiexec") and self.script.starts_tasks:
            return True  # Slurm's folder or a module may provide them
        return bool(shutil.which(name)) or all(map(is_on, archs))
