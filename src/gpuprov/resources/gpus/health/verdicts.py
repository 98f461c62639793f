"""From a verdict on each GPU to the outcome for their node."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from gpuprov.findings import Finding, Outcome, Passed, Severity, Unchecked
from gpuprov.site.nodes import by_value

REPLACE = "Drain the node, and ask the vendor to replace the GPU."


@dataclass(frozen=True)
class Fault:
    severity: Severity
    actual: str
    expected: str
    fix: str


@dataclass(frozen=True)
class CannotTell:
    reason: str


Verdict = Fault | CannotTell | Literal["well"] | None
"""None where the card lacks the feature, as a GeForce lacks ECC."""


def outcomes(
    node: str, check: str, verdicts: Sequence[tuple[str | None, Verdict]], kind: str = "GPU"
) -> Iterator[Outcome]:
    """GPUs, or devices of another kind, with one verdict are named together."""
    gpus = by_value((name or "?", verdict) for name, verdict in verdicts if verdict)
    for verdict, names in gpus.items():
        which = f"every {kind}" if len(names) == len(verdicts) > 1 else f"{kind} {', '.join(names)}"
        match verdict:
            case Fault(severity, actual, expected, fix):
                yield Finding((node,), check, severity, expected, f"{which}: {actual}", fix)
            case CannotTell(reason):
                yield Unchecked((node,), check, f"{which}: {reason}")
            case "well" if len(gpus) == 1:
                yield Passed((node,), check)
