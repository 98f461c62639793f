"""The outcome of checks: what is wrong, what could not be checked, and what passed."""

from dataclasses import dataclass, field
from typing import Literal

from gpuprov.errors import redact

Severity = Literal["error", "warning", "info"]
RUN_DEPLOY = "Run the deploy."
RUN_ROLLOUT = "Run `gpuprov rollout`, or deploys/gpu_node.py if the node is idle."


@dataclass(frozen=True)
class Finding:
    nodes: tuple[str, ...]
    check: str
    severity: Severity
    expected: str
    actual: str
    fix: str
    mendable: bool = False
    """The next deploy puts it right."""


@dataclass(frozen=True, kw_only=True)
class Difference(Finding):
    """`expected` and `actual` stay bare values, for programs. These make a sentence of them."""

    subject: str
    """What `actual` is a value of: `NVIDIA driver`."""
    wanted_by: str
    """`class a100`."""
    verb: str = "wants"


@dataclass(frozen=True)
class Unchecked:
    nodes: tuple[str, ...]
    check: str
    reason: str


@dataclass(frozen=True)
class CheckFailed(Unchecked):
    """The check itself went wrong. A deploy fails on it, where it only warns of other Unchecked."""


@dataclass(frozen=True)
class Passed:
    nodes: tuple[str, ...]
    check: str


Outcome = Finding | Unchecked | Passed
"""What a check yields."""


@dataclass(frozen=True)
class Measurement:
    """A figure from a burn-in, of one GPU or of a whole node."""

    node: str
    class_name: str
    measure: str
    value: float
    model: str
    """The GPU's, or what an all-reduce ran with. Only figures with the same model compare."""
    gpu: int | None = None
    bus: str | None = None
    uuid: str | None = None
    peer: int | None = None
    """The GPU that it copied to."""
    expected: float | None = None
    basis: Literal["peers", "history", "floor"] | None = None
    """Where `expected` comes from."""
    verdict: Literal["passed", "slow", "unjudged"] = "unjudged"


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    passed: list[Passed] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)

    def add(self, *outcomes: Outcome | Measurement) -> None:
        for outcome in outcomes:
            match outcome:
                case Finding():
                    self.findings.append(outcome)
                case Unchecked():
                    self.unchecked.append(outcome)
                case Passed():
                    self.passed.append(outcome)
                case Measurement():
                    self.measurements.append(outcome)

    @property
    def exit_status(self) -> int:
        if any(finding.severity != "info" for finding in self.findings):
            return 1
        return 3 if self.unchecked else 0


def sentence(finding: Finding) -> str:
    """The cause: `NVIDIA driver 550.54.15, but class a100 wants 535.104.05`."""
    if isinstance(finding, Difference):
        actual = f"{finding.subject} {finding.actual}"
        return f"{actual}, but {finding.wanted_by} {finding.verb} {finding.expected}"
    return f"{finding.actual} (expected {finding.expected})" if finding.expected else finding.actual


def printable(text: str) -> str:
    """Text from a node must not move the cursor, retitle the terminal or show a URL's token."""
    return redact("".join(character if character.isprintable() else " " for character in text))
