"""Commands to time, each with a check of its output, so that one that fails never looks fast."""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]

Output = subprocess.CompletedProcess[str]


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    memory: float
    """In megabytes."""


@dataclass(frozen=True)
class Job:
    command: Sequence[str | Path]
    did_its_work: Callable[[Output], bool]
    status: int = 0
    variables: Mapping[str, str] = field(default_factory=dict)
    enough_seconds: float = math.inf
    """Once its runs add up to this, it is not run again."""

    def run(self) -> tuple[Cost, Output]:
        with tempfile.NamedTemporaryFile("r") as record:
            measure = [sys.executable, "-I", Path(__file__).with_name("measure.py"), record.name]
            output = subprocess.run(
                [*measure, *self.command],
                env=os.environ | self.variables,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            if output.returncode != self.status or not self.did_its_work(output):
                last_words = f"{output.stdout[-2000:]}\n{output.stderr[-2000:]}"
                command = " ".join(map(str, self.command))
                raise SystemExit(f"{last_words}\nThis did not do its work: {command}")
            return Cost(**json.load(record)), output


def in_turn(jobs: Mapping[str, Job], rounds: int) -> dict[str, Cost]:
    """Medians. Interleaved, so that a change in the machine's load falls on all alike."""
    runs: dict[str, list[Cost]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            if sum(cost.wall for cost in runs[name]) < job.enough_seconds:
                runs[name].append(job.run()[0])
    return {name: _median(costs) for name, costs in runs.items()}


def _median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*map(astuple, costs), strict=True)))
