"""What the programs are told, and what they answer: each answer is a line of JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import TypeVar

GRACE_SECONDS = 120
"""For starting on the GPUs, or for all that follows the load. After that, a GPU has hung."""
OPERATION_SECONDS = 30
"""For one all-reduce."""


@dataclass(frozen=True)
class Order:
    vendor: str
    seconds: int
    seed: int
    claims: str = ""
    """The folder in which submit_gpu_job claims GPUs."""


@dataclass
class GpuResult:
    number: int
    bus: str
    model: str
    uuid: str
    skipped: str = ""
    """Why it has no figures, though nothing is known against it."""
    failure: str = ""
    """A wrong result, an error of the driver's, or a hang."""
    figures: dict[str, float] = field(default_factory=dict)
    digest: str = ""
    """Of the results that only another GPU can confirm."""
    peer: int | None = None
    """The GPU that it copied to."""
    throttling: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class NoGpus:
    reason: str
    is_failure: bool


@dataclass(frozen=True)
class Group:
    """The nodes of one all-reduce. Each has a rank for every GPU."""

    hosts: dict[str, str]
    """Each node's host name. The first listens on `port`."""
    port: int
    start_seconds: int
    """How long to wait for the others."""


@dataclass
class RankResult:
    """For all the ranks of a node."""

    host: str
    backend: str = ""
    ranks: int = 0
    bandwidth: float | None = None
    """Bus bandwidth in GB/s. None for a group of one rank."""
    skipped: str = ""
    failure: str = ""


Answer = TypeVar("Answer", GpuResult, NoGpus, RankResult)


def answer(result: Answer) -> None:
    print(f"\n@{type(result).__name__} {json.dumps(asdict(result))}", flush=True)


def answers(kind: type[Answer], lines: Iterable[str]) -> list[Answer]:
    matches = (re.fullmatch(rf"@{kind.__name__} (\{{.*\}})", line) for line in lines)
    return [kind(**json.loads(match[1])) for match in matches if match]
