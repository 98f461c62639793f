"""Asking Slurm, and submitting to it."""

import os
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpuprov.node.commands import CommandError, RefusalError
from gpuprov.node.commands.resources import minutes
from gpuprov.node.commands.settings import Scheduler

_TIMEOUT_SECONDS = 120
_OF_THE_CLIENT = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")


@dataclass(frozen=True)
class Slot:
    """A node, as one of its partitions offers it."""

    node: str
    partition: str
    cpus: int
    mebibytes: int
    max_minutes: float
    gpus: dict[str, int]
    """By type. Those without one are under an empty name."""
    is_down: bool


@dataclass(frozen=True)
class Slurm:
    scheduler: Scheduler

    @property
    def environment(self) -> dict[str, str]:
        """Without the user's output formats, or the job that this shell may be a part of."""
        unwanted = ("SQUEUE_", "SINFO_", "SCANCEL_")
        of_a_job = ("SLURM_", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
        prefixes = unwanted + of_a_job if "SLURM_JOB_ID" in os.environ else unwanted
        env = {
            name: value
            for name, value in os.environ.items()
            if name in _OF_THE_CLIENT or not name.startswith(prefixes)
        }
        if self.scheduler.path:
            env["PATH"] = f"{self.scheduler.path}:{env.get('PATH', os.defpath)}"
        return env

    def run(self, *command: str) -> str:
        try:
            done = subprocess.run(
                command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_TIMEOUT_SECONDS,
                check=False,
            )
        except FileNotFoundError:
            raise CommandError(f"{command[0]} is not on the PATH. Is this a login node?") from None
        except subprocess.TimeoutExpired:
            raise CommandError(f"{command[0]} did not answer in {_TIMEOUT_SECONDS} s") from None
        if done.returncode:
            raise CommandError(done.stderr.strip() or f"{command[0]} failed", done.returncode)
        sys.stderr.write(done.stderr)
        return done.stdout

    def slots(self) -> list[Slot]:
        """Hidden partitions are a last resort, as --all also shows those closed to this user."""
        command = ["sinfo", "--noheader", "--Node", "--format=%N|%P|%c|%m|%l|%G|%t|%a|%f"]
        shown = parse_slots(self.run(*command), self.scheduler)
        return shown or parse_slots(self.run(*command, "--all"), self.scheduler)

    def submit(self, options: Sequence[str], script: Path) -> str:
        """The options are in the script too, but there SBATCH_* variables would override them."""
        answer = self.run("sbatch", "--parsable", *options, str(script))
        if not (ids := re.findall(r"^(\d+)(?:;\S+)?$", answer, re.MULTILINE)):
            raise CommandError(f"sbatch gave no job id: {answer.strip()}")
        return str(ids[-1])

    def own_jobs(self, fields: str, *filters: str) -> list[list[str]]:
        """Those that have not ended. Asking by id would fail once Slurm forgets a job."""
        options = ["--noheader", "--all", f"--user={os.getuid()}", f"--format={fields}"]
        return [line.split("|") for line in self.run("squeue", *options, *filters).splitlines()]


def parse_slots(listing: str, scheduler: Scheduler) -> list[Slot]:
    slots = []
    for row in (line.split("|", 8) for line in listing.splitlines() if line.count("|") >= 8):
        node, marked, cpus, memory, limit, gres, state, availability, features = row
        partition = marked.removesuffix("*")
        is_default = marked != partition and "" in scheduler.partitions
        if partition not in scheduler.partitions and not is_default:
            continue
        gpus = _gpus(gres)
        if scheduler.gpu_request == "feature":
            types = re.findall(r"(?:^|,)gpu=([^,]+)", features) or [""]
            gpus = {types[0]: sum(gpus.values())} if gpus else {}
        max_minutes = minutes(limit) if limit[:1].isdigit() else float("inf")
        is_down = availability != "up" or state.startswith(("down", "dr", "fail", "inval"))
        sizes = int(cpus.rstrip("+")), int(memory.rstrip("+"))
        slots.append(Slot(node, partition, *sizes, max_minutes, gpus, is_down))
    return slots


def _gpus(gres: str) -> dict[str, int]:
    gpus: dict[str, int] = {}
    for entry in re.sub(r"\(.*?\)|:no_consume", "", gres).split(","):
        if match := re.fullmatch(r"gpu(?::(.+))?:(\d+)", entry):
            gpus[match[1] or ""] = gpus.get(match[1] or "", 0) + int(match[2])
    return gpus


def directives(options: Sequence[str]) -> list[str]:
    def quoted(option: str) -> str:
        name, equals, value = option.partition("=")
        if re.fullmatch(r"[\w.,:=+@/%\[\]-]*", value):
            return option
        return name + equals + '"' + value.replace('"', '\\"') + '"'

    return [f"#SBATCH {quoted(option)}" for option in options]


def log_option(option: str, folder: Path, pattern: str) -> str:
    if re.search(r"[\\\n\r]", str(folder)):
        raise RefusalError(f"Slurm cannot write logs to {str(folder)!r}. Use a plainer folder.")
    return f"--{option}={str(folder).replace('%', '%%')}/{pattern}"
