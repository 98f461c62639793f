"""The script that a job runs, with a scheduler or without."""

import os
import secrets
import shlex
import shutil
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from gpuprov.node.commands import RefusalError, envs
from gpuprov.node.commands.request import Request
from gpuprov.node.commands.resources import requested
from gpuprov.node.commands.settings import Settings, user_folder
from gpuprov.slurm.options import JobOptions


@dataclass(frozen=True)
class Job:
    settings: Settings
    request: Request
    stamp: str = field(
        default_factory=lambda: time.strftime("%Y%m%d-%H%M%S-") + secrets.token_hex(3)
    )

    @cached_property
    def resources(self) -> JobOptions:
        return requested(self.settings.jobs, self.request.given)

    @property
    def env(self) -> str:
        return envs.env_name(self.settings)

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

    def text(self, archs: Collection[str], head: Sequence[str] = ()) -> str:
        jobs = self.settings.jobs
        waited_for = "wait" in self.request.given and self.settings.scheduler
        variables = {
            "job_root": self.settings.root,
            "job_env": self.env,
            "job_gpus": str(self.resources.gpus),
            "job_result": f"{self.path}.status" if waited_for else "",
        }
        lines = [
            "#!/bin/bash -l" if jobs["login_shell"] else "#!/bin/bash",
            *head,
            "",
            *(f"{name}={_quote(value)}" for name, value in variables.items()),
            f"job_report=({_quote(*jobs['report'])})",
            f"cd {_quote(os.getcwd())} || exit",
            f"set -- {_quote(*self._command(archs))}",
            f". {Path(__file__).with_name('job.sh')}",
        ]
        return "\n".join(lines) + "\n"

    def write(self, text: str) -> list[str]:
        """Returns the command that runs it. Homes are often mounted noexec."""
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        self.path.write_bytes(os.fsencode(text))
        return ["bash", *(["-l"] if self.settings.jobs["login_shell"] else []), str(self.path)]

    def make_log_folder(self) -> None:
        """Slurm ends a job without a word where it cannot open the log."""
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        try:
            self.logs.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RefusalError(f"cannot make {self.logs} for the log: {error.strerror}") from None
        if not os.access(self.logs, os.W_OK):
            raise RefusalError(f"you cannot write the log in {self.logs}")

    def _command(self, archs: Collection[str]) -> list[str]:
        if not self.request.command:
            return []
        script, *arguments = self.request.command
        path = Path(script).absolute()
        if not path.is_file():
            if script and "/" not in script and self._is_program(script, archs):
                return self.request.command
            raise RefusalError(f"there is no script {script!r} in {os.getcwd()}")
        with path.open("rb") as file:
            start = file.readline(200)
        # A #! line that names a Python would lead out of the env.
        is_python = path.suffix == ".py" or (start.startswith(b"#!") and b"python" in start)
        if not is_python and start.startswith((b"#!", b"\x7fELF")) and os.access(path, os.X_OK):
            return [str(path), *arguments]
        is_shell = not is_python and (path.suffix in (".sh", ".bash") or start.startswith(b"#!"))
        return ["bash" if is_shell else "python", str(path), *arguments]

    def _is_program(self, name: str, archs: Collection[str]) -> bool:
        def is_on(arch: str) -> bool:
            prefix = envs.generation(self.settings, self.env, arch)
            layer = envs.layer_link(self.settings, self.env, arch)
            return any(place and (place / "bin" / name).exists() for place in (prefix, layer))

        return bool(shutil.which(name)) or all(map(is_on, archs))


def _quote(*words: str) -> str:
    """For bash, on one line. sbatch obeys #PBS and #BSUB even below the head, and refuses CRLF."""
    return shlex.join(words).replace("\n", r"'$'\n''")
