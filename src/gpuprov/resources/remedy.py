"""A finding that carries its own cure, so that the deploy does exactly what drift reports."""

from dataclasses import dataclass

from gpuprov.findings import Finding, Outcome, Passed, Unchecked
from gpuprov.probe.frame import Reading

NEEDS_ROOT = "Ask the site's administrators, or allow root with `system: {sudo: true}`."


@dataclass(frozen=True, kw_only=True)
class Remedy(Finding):
    action: str
    """What the deploy would do: `add alice to vision`."""
    command: tuple[str, ...]
    """A program, or a function of the scripts in node/people."""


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

    def mend(self, expected: str, actual: str, action: str, *command: object) -> Remedy:
        where = (self.node,), self.check
        fix, words = "Run the deploy.", tuple(map(str, command))
        return Remedy(*where, "error", expected, actual, fix, True, action=action, command=words)

    def mend_if(
        self, allowed: bool, expected: str, actual: str, action: str, *command: object
    ) -> Outcome:
        """What gpuprov may not change is a warning, and fails no deploy."""
        if allowed:
            return self.mend(expected, actual, action, *command)
        return self.warning(expected, actual, NEEDS_ROOT)


def trouble(reading: Reading) -> str | None:
    """Why a section was not read, if it was not."""
    if reading.status == "ok":
        return None
    if reading.status == "timeout":
        return "no answer in time"
    said = reading.text.strip().rpartition("\n")[2][:200] or f"exit status {reading.exit_code}"
    return f"{said}. `system.sudo` needs sudo without a password" if "sudo:" in said else said
