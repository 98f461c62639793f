"""Constraints that are added to the env file's, so that the solution will run."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    conda: Sequence[str] = ()
    pip: Sequence[str] = ()
    variant: str | None = None
    """The PyTorch index to add, such as cu126. None takes it from the pins; "" adds none."""
    only_binary: Sequence[str] = ()


NO_LIMITS = Limits()
