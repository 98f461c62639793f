"""What the controller asks of the agent, and the replies. Both ends always run the same version."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Any, Literal

from gpuprov.node.agent import generations, plan


@dataclass(frozen=True)
class Request:
    """A call of one of the agent's functions. `AgentClient.call` is typed by its signature."""

    function: str
    """MODULE:NAME"""
    arguments: Sequence[object]


@dataclass(frozen=True)
class Started:
    state: Literal["current", "started", "joined", "busy"]
    """`current` needs no build. `busy` means that another spec is being built."""
    number: int


@dataclass(frozen=True)
class InProgress:
    state: Literal["queued", "running", "unknown"]
    detail: str
    phase: str = ""


@dataclass(frozen=True)
class Failed:
    reason: str
    killed: bool
    log: str
    tail: list[str]


@dataclass(frozen=True)
class Queue:
    jobs: list[tuple[str, int, float]]
    """The id, the user and the earliest time at which it may have been submitted."""
    hides_jobs: bool
    """Slurm shows no jobs of other users."""


# Decoding makes these alone, so a reply cannot run code on the controller.
_NAMES = vars(generations) | vars(plan) | globals()
_TYPES: dict[str, Any] = {"Path": Path} | {k: v for k, v in _NAMES.items() if is_dataclass(v)}


def encode(message: object) -> str:
    def tagged(value: object) -> dict[str, object]:
        if isinstance(value, Path):
            return {"@type": "Path", "fields": [str(value)]}
        return {"@type": type(value).__name__, "fields": list(vars(value).values())}

    return json.dumps(message, default=tagged)


def decode(text: str) -> Any:
    return json.loads(
        text, object_hook=lambda d: _TYPES[d["@type"]](*d["fields"]) if "@type" in d else d
    )
