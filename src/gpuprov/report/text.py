"""A finding in words."""

from gpuprov.checks.difference import Difference
from gpuprov.checks.findings import Finding


def sentence(finding: Finding) -> str:
    """The cause: `NVIDIA driver 550.54.15, but class a100 wants 535.104.05`."""
    if isinstance(finding, Difference):
        actual = f"{finding.subject} {finding.actual}"
        return f"{actual}, but {finding.wanted_by} wants {finding.expected}"
    return f"{finding.actual} (expected {finding.expected})" if finding.expected else finding.actual


def printable(text: str) -> str:
    """Text from a node must not move the cursor or retitle the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
