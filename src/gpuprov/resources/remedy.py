"""A finding that carries its own fix, so that the deploy does exactly what drift reports."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from gpuprov.findings import RUN_DEPLOY, CheckFailed, Finding, Outcome, Passed, Unchecked
from gpuprov.probe.frame import SUDO_REFUSED, Reading

NEEDS_ROOT = "Ask the site's administrators, or allow root with `system: {sudo: true}`."


@dataclass(frozen=True, kw_only=True)
class Remedy(Finding):
    action: str = field(compare=False)
    """What the deploy would do: `add alice to vision`."""
    command: tuple[str, ...] = field(compare=False)
    """The same, for the resource's `fix` to carry out."""


def remedies(findings: Iterable[Finding]) -> list[Remedy]:
    return [finding for finding in findings if isinstance(finding, Remedy)]


@dataclass(frozen=True)
class Subject:
    """Makes the outcomes of one check on one node."""

    node: str
    check: str

    def passed(self) -> Passed:
        return Passed((self.node,), self.check)

    def unchecked(self, reason: str) -> Unchecked:
        return Unchecked((self.node,), self.check, reason)

    def error(self, expected: str, actual: str, fix: str) -> Finding:
        return Finding((self.node,), self.check, "error", expected, actual, fix)

    def warning(self, expected: str, actual: str, fix: str) -> Finding:
        return Finding((self.node,), self.check, "warning", expected, actual, fix)

    def remedy(self, expected: str, actual: str, action: str, *command: object) -> Remedy:
        where = (self.node,), self.check
        fix, words = RUN_DEPLOY, tuple(map(str, command))
        return Remedy(*where, "error", expected, actual, fix, True, action=action, command=words)

    def remedy_if(
        self, allowed: bool, expected: str, actual: str, action: str, *command: object
    ) -> Outcome:
        """What gpuprov may not change is a warning, and fails no deploy."""
        if allowed:
            return self.remedy(expected, actual, action, *command)
        return self.warning(expected, actual, NEEDS_ROOT)

    def unreadable(self, reading: Reading) -> CheckFailed:
        """For a reading whose status is not `ok`."""
        said = reading.text.strip().rpartition("\n")[2][:200] or f"exit status {reading.exit_code}"
        if reading.status == "timeout":
            said = "no answer in time"
        elif reading.exit_code == SUDO_REFUSED:
            said += ". To read this, drift needs sudo without a password"
        return CheckFailed((self.node,), self.check, said)
