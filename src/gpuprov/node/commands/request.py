"""The command line of submit_gpu_job, where its options stand among the script's own."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpuprov.node.commands import RefusalError, resources
from gpuprov.node.commands.settings import Settings, user_name
from gpuprov.slurm.script import Option, read_option

_VALUED = {
    "mail_address": "an address to mail on failure and end",
    "array": "a job array, such as 0-9 or 1-100%5",
    "exclude_nodes": "nodes to avoid, such as gpu4,gpu[6-9]",
    "slurm_out_to_scratch": "true or false: logs go to {scratch_logs}",
}
_FLAGS = {
    "dry_run": "show the batch script, and submit nothing",
    "wait": "wait for the job, and exit with its status",
    "interactive": "run in this terminal; with no SCRIPT, a shell",
    "help": "show this",
}
# After SCRIPT these are the script's, as they were before the command had them.
_LEADING = {
    "env": "an env's name, such as ml or ml@3",
    "n_nodes": "a number of nodes to run SCRIPT on",
    "n_tasks": "a number of copies of SCRIPT for each node",
    "partition": "a partition, or several with commas",
    "account": "an account's name",
    "dependency": "jobs that must succeed first, such as 41,42, or Slurm's form",
    "sbatch": "one option of sbatch, such as --begin=22:00; may be repeated",
}
_LEADING_FLAGS = {"mpi": "start SCRIPT with the env's mpiexec, once for each GPU"}
_USAGE = """\
usage: submit_gpu_job [OPTION...] SCRIPT [ARGUMENT...] [OPTION...] [-- ARGUMENT...]

Runs SCRIPT as a job, in the env for the node that it lands on. Options are spelt with _
or -, and outrank the script's #SBATCH lines. These may stand anywhere before `--`:

{anywhere}

These count only before SCRIPT. All else goes to the script.

{leading}

  CLUSTER_GPU_ENV               the env, unless --env names one (default {env})
  GPU_ENV_SEND_MAIL             if set, mails you on failure and end"""
_SPAN = r"\d{1,9}(-\d{1,9}(:[1-9]\d{0,8})?)?"
_WORD = r"\w[\w.+@-]*"


@dataclass
class Request:
    command: list[str] = field(default_factory=list)
    """The script and its arguments."""
    given: dict[str, str] = field(default_factory=dict)
    """Our options, spelt with underscores. Flags have no text."""
    sbatch: list[Option] = field(default_factory=list)
    """From --sbatch. Once `sbatch_options` has read them, those that we have no option for."""
    origins: dict[str, Option] = field(default_factory=dict)
    """For those of our options whose values came from one of sbatch's."""

    @property
    def others(self) -> dict[str, str | None]:
        return {option.name: option.value for option in self.sbatch}

    @property
    def name(self) -> str:
        stem = Path(self.command[0]).stem if self.command else "interactive"
        name = self.others.get("job-name") or stem
        return re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII)[:64] or "job"

    @property
    def env(self) -> str | None:
        return self._checked("env", _WORD)

    @property
    def account(self) -> str | None:
        return self._checked("account", r"\w[\w.:=+@/-]*")

    @property
    def partitions(self) -> list[str]:
        return (self._checked("partition", rf"{_WORD}(,{_WORD})*") or "").replace(",", " ").split()

    @property
    def dependency(self) -> str | None:
        jobs = self._checked("dependency", r"\w[\w:+,?]*")
        is_ids = jobs and re.fullmatch(r"[\d_,]+", jobs)
        return f"afterok:{jobs.replace(',', ':')}" if jobs and is_ids else jobs

    def count(self, option: str) -> int | None:
        """Of n_nodes or n_tasks."""
        text = self._checked(option, resources.COUNT)
        return int(text) if text else None

    @property
    def asks_for_launch(self) -> bool:
        """The same numbers in sbatch's own options only make an allocation, as they do there."""
        return any(o in self.given and o not in self.origins for o in ("n_nodes", "n_tasks", "mpi"))

    @property
    def array(self) -> str | None:
        return self._checked("array", rf"{_SPAN}(,{_SPAN})*(%\d+)?")

    @property
    def tasks(self) -> set[str]:
        """The indexes of the array, or an empty name for a plain job."""
        return indexes(self.array or "")

    @property
    def excluded(self) -> str | None:
        nodes = self._checked("exclude_nodes", r"(\w[\w.,\[\] -]*)?")
        return nodes and re.sub(r"[ ,]+", ",", nodes).strip(",")

    @property
    def logs_to_scratch(self) -> bool:
        return _is_on(self.given.get("slurm_out_to_scratch", ""))

    def mail_address(self, domain: str | None) -> str | None:
        address = self._checked("mail_address", r"\w[\w.,+=@'-]*")
        if address or not _is_on(os.environ.get("GPU_ENV_SEND_MAIL", "")):
            return address
        return f"{user_name()}@{domain}" if domain else user_name()

    def _checked(self, option: str, form: str) -> str | None:
        if option not in self.given:
            return None
        return resources.checked(option, self.given[option], form, (_VALUED | _LEADING)[option])


def indexes(array: str) -> set[str]:
    spans = re.findall(r"(\d+)(?:-(\d+))?(?::(\d+))?", array.partition("%")[0])
    ranges = [range(int(a), int(b or a) + 1, int(step or 1)) for a, b, step in spans]
    return {str(index) for numbers in ranges for index in numbers} or {""}


def parse(arguments: Sequence[str]) -> Request:
    request, words = Request(), iter(arguments)
    for word in words:
        spelt, equals, value = word.partition("=")
        name = spelt[2:].replace("-", "_") if spelt.startswith("--") else ""
        if request.command and name in _LEADING | _LEADING_FLAGS:
            name = ""
        if word == "--":
            request.command.extend(words)
        elif name in _FLAGS | _LEADING_FLAGS and not equals:
            request.given[name] = ""
        elif name == "sbatch":
            request.sbatch += read_option(value if equals else next(words, ""), spelt)
        elif name in _VALUED | _LEADING or name in resources.OPTIONS:
            request.given[name] = value if equals else next(words, "--")
            if request.given[name].startswith("--"):
                raise RefusalError(f"{spelt} needs a value")
        elif request.command or not word.startswith("-"):
            request.command.append(word)
        elif word == "-h":
            request.given["help"] = ""
        else:
            raise RefusalError(
                f"there is no option {word if name in _LEADING_FLAGS else spelt}. "
                "See --help. Give sbatch's own options as --sbatch=OPTION."
            )
    return request


def usage(settings: Settings) -> str:
    def table(valued: dict[str, str], flags: dict[str, str]) -> str:
        lines = {f"--{name} VALUE": text.format(**settings.jobs) for name, text in valued.items()}
        lines |= {f"--{name.replace('_', '-')}": text for name, text in flags.items()}
        return "\n".join(f"  {option:30}{text}" for option, text in lines.items())

    return _USAGE.format(
        anywhere=table(resources.describe(settings.jobs) | _VALUED, _FLAGS),
        leading=table(_LEADING, _LEADING_FLAGS),
        env=settings.default_env or "none",
    )


def _is_on(text: str) -> bool:
    return text.lower() not in ("", "0", "false", "no", "off")
