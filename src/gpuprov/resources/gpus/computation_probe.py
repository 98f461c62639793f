"""Computing in envs on a node: the script that does it, and what it answers."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from gpuprov import node
from gpuprov.errors import redact
from gpuprov.node import compute
from gpuprov.node.compute.results import ProbeResult, last_words, read_result
from gpuprov.probe.frame import MAX_SECTION_BYTES, Reading, Section, read_answers
from gpuprov.probe.parts import number, search
from gpuprov.resources.profiles.probe import bash_section

SECONDS_PER_ENV = 300
"""A framework's first import from a cold shared filesystem can take minutes."""

_NODE = Section("", 'echo "@node $SLURMD_NODENAME"')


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
    probes = {f"{probe}_probe": compute.body(probe) for probe in compute.PROBES}
    probes |= {part: node.source(f"compute/{part}.py") for part in ("selection", "harness")}
    variables = {"root": root, "name": name, "on_gpu": "yes" if on_gpu else "", **probes}
    program = node.script("compute/in_env.sh", **variables)
    return bash_section(name, program)


def _attempt(reading: Reading) -> Attempt:
    if reading.status == "timeout":
        return Attempt("hung" if reading.text or reading.exit_code else "cut")
    before, entered, after = reading.text.partition("\n@entered\n")
    if not entered:
        return Attempt("finished", problem=last_words(redact(before)) or "it failed without a word")
    pieces = re.split(r"(?m)^@probe (\w+) (\w+)$", after)
    results = map(_result, pieces[1::3], pieces[2::3], pieces[3::3])
    return Attempt("finished", results=tuple(results))


def _result(probe: str, role: str, text: str) -> ProbeResult:
    # Before it is shortened, or the tail of a secret could slip through.
    text = re.sub(r'(?m)^(?!.*\{"schema").+', lambda line: redact(line[0]), text)
    result = read_result(probe, role, text, number(search(r"^@status (\d+)", text)))
    return replace(result, detail=redact(result.detail))
