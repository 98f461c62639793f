"""The command line of submit_gpu_job, where its options stand among the script's own."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gpuprov.node.commands import RefusalError, resources
from gpuprov.node.commands.settings import Settings, user_name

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
_USAGE = """\
usage: submit_gpu_job SCRIPT [ARGUMENT...] [--option VALUE]... [-- ARGUMENT...]

Runs SCRIPT as a job, in the env for the node that it lands on. These options may
stand anywhere before `--`, spelt with _ or -. All else goes to the script.

{options}

  CLUSTER_GPU_ENV               the env (default {env})
  GPU_ENV_SEND_MAIL             if set, mails you on failure and end"""
_SPAN = r"\d{1,9}(-\d{1,9}(:[1-9]\d{0,8})?)?"


@dataclass
class Request:
    command: list[str] = field(default_factory=list)
    """The script and its arguments."""
    given: dict[str, str] = field(default_factory=dict)
    """Our options, spelt with underscores. Flags have no text."""

    @property
    def name(self) -> str:
        stem = Path(self.command[0]).stem if self.command else "interactive"
        return re.sub(r"[^\w.+-]", "_", stem, flags=re.ASCII)[:64] or "job"

    @property
    def array(self) -> str | None:
        return self._checked("array", rf"{_SPAN}(,{_SPAN})*(%\d+)?")

    @property
    def tasks(self) -> set[str]:
        """The indexes of the array, or an empty name for a plain job."""
        spans = re.findall(r"(\d+)(?:-(\d+))?(?::(\d+))?", (self.array or "").partition("%")[0])
        ranges = [range(int(a), int(b or a) + 1, int(step or 1)) for a, b, step in spans]
        return {str(index) for indexes in ranges for index in indexes} or {""}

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
        return resources.checked(option, self.given[option], form, _VALUED[option])


def parse(arguments: Sequence[str]) -> Request:
    request, words = Request(), iter(arguments)
    for word in words:
        spelt, equals, value = word.partition("=")
        name = spelt[2:].replace("-", "_") if spelt.startswith("--") else ""
        if word == "--":
            request.command.extend(words)
        elif name in _FLAGS and not equals:
            request.given[name] = ""
        elif name in _VALUED or name in resources.OPTIONS:
            request.given[name] = value if equals else next(words, "--")
            if request.given[name].startswith("--"):
                raise RefusalError(f"{spelt} needs a value")
        elif request.command or not word.startswith("-"):
            request.command.append(word)
        elif word == "-h":
            request.given["help"] = ""
        else:
            raise RefusalError(f"there is no option {spelt}. See --help.")
    return request


def usage(settings: Settings) -> str:
    valued = resources.describe(settings.jobs) | _VALUED
    lines = {f"--{name} VALUE": text.format(**settings.jobs) for name, text in valued.items()}
    lines |= {f"--{name.replace('_', '-')}": text for name, text in _FLAGS.items()}
    options = "\n".join(f"  {option:30}{text}" for option, text in lines.items())
    return _USAGE.format(options=options, env=settings.default_env or "none")


def _is_on(text: str) -> bool:
    return text.lower() not in ("", "0", "false", "no", "off")
