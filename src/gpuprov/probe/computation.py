"""Computing in envs on a node: the script that does it, and what it answers."""

import json
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from gpuprov import node
from gpuprov.errors import redact
from gpuprov.probe.frame import MAX_SECTION_BYTES, Reading, Section, read_answers
from gpuprov.probe.parts import number, search

SECONDS_PER_ENV = 300
"""A framework's first import from a cold shared filesystem can take minutes."""

_PROBES = ("torch", "tensorflow", "jax", "cuda", "hip")
_NODE = Section("", 'echo "@node $SLURMD_NODENAME"')
_STATUSES = ("passed", "failed", "unavailable")


@dataclass(frozen=True)
class ProbeResult:
    probe: str
    status: str
    """passed, failed, or unavailable where it found nothing to compute with."""
    detail: str


@dataclass(frozen=True)
class Attempt:
    """One env on one node."""

    ending: str
    """finished; hung; or cut, where the job or the connection ended first."""
    problem: str | None = None
    """Why the env could not be entered."""
    results: tuple[ProbeResult, ...] = ()


def computation_script(root: str, envs: Sequence[str], on_gpu: bool) -> str:
    """The envs take turns, since a framework may take all of a GPU's memory."""
    runner = node.script("probe.sh", seconds=SECONDS_PER_ENV, max_bytes=MAX_SECTION_BYTES)
    sections = [_NODE, *(_in_env(root, name, on_gpu) for name in envs)]
    calls = [f"section {index} {shlex.quote(s.script)}" for index, s in enumerate(sections)]
    return "\n".join([runner, *calls])


def read_attempts(
    envs: Sequence[str], lines: Sequence[str]
) -> tuple[str | None, dict[str, Attempt]]:
    """The node's name in Slurm, if that started the script, and the attempt in each env."""
    readings = read_answers([_NODE, *(Section(name, "") for name in envs)], lines)
    attempts = {name: _attempt(readings[name]) for name in envs}
    return search(r"^@node (\S+)", readings[_NODE.name].text), attempts


def _in_env(root: str, name: str, on_gpu: bool) -> Section:
    probes = {f"{probe}_probe": node.source(f"compute/{probe}_probe.py") for probe in _PROBES}
    variables = {"root": root, "name": name, "on_gpu": "yes" if on_gpu else "", **probes}
    program = node.script("compute/in_env.sh", **variables)
    return Section(name, node.script("sections/profile.sh", program=program))


def _attempt(reading: Reading) -> Attempt:
    if reading.status == "timeout":
        return Attempt("hung" if reading.text or reading.exit_code else "cut")
    before, entered, after = reading.text.partition("\n@entered\n")
    if not entered:
        return Attempt("finished", problem=_last_words(before) or "it failed without a word")
    pieces = re.split(r"(?m)^@probe (\w+)$", after)
    return Attempt("finished", results=tuple(map(_result, pieces[1::2], pieces[2::2])))


def _result(probe: str, text: str) -> ProbeResult:
    status = number(search(r"^@status (\d+)", text))
    for line in reversed(re.findall(r'\{"schema".*', text)):
        with suppress(ValueError, KeyError):
            said = json.loads(line)
            # A crash on the way out would fail a job too.
            if said["status"] in _STATUSES and (said["status"] != "passed" or status == 0):
                return ProbeResult(probe, said["status"], redact(str(said["detail"])))
    death = f"signal {status - 128}" if status and status > 128 else f"status {status}"
    return ProbeResult(probe, "failed", f"Python ended with {death}. {_last_words(text)}".strip())


def _last_words(text: str) -> str:
    said = [line.strip() for line in text.splitlines() if line.strip()[:1] not in ("", "@", "{")]
    return redact(" ".join(said[-3:]))[-400:]
