"""What every managed thing defines: where it applies, what it reads, its comparison and its fix."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from gpuprov.findings import CheckFailed, Finding, Outcome, Unchecked, sentence
from gpuprov.probe.frame import Section
from gpuprov.resources.node import Node, NodeView
from gpuprov.topology import Topology


@dataclass(frozen=True)
class Change:
    summary: Sequence[str]
    """Lines for --dry, each to follow "would"."""
    apply: Callable[[], object]
    diff: Callable[[], Iterable[str]] = tuple
    """Lines for --diff."""


class Resource(ABC):
    """The wanted state of one thing on one node."""

    name: ClassVar[str]
    is_prerequisite: ClassVar[bool] = False
    """The resources after it in a step are left alone if it fails."""
    confirms_fix: ClassVar[bool] = True
    """After a fix it is compared again, and fails if there is still something to fix."""

    @classmethod
    @abstractmethod
    def wanted(cls, topology: Topology, node: str) -> Iterable["Resource"]:
        """What the site wants of this kind on a node. Most nodes get none of most kinds."""

    @property
    @abstractmethod
    def sections(self) -> Sequence[Section]:
        """What it reads. The sections of all resources are fetched in one round trip."""

    @abstractmethod
    def compare(self, node: NodeView) -> Iterable[Outcome]: ...

    def fix(self, node: Node, findings: Sequence[Finding]) -> Iterable[Change]:
        """For the findings that are `mendable`. Only a Change's `apply` may change anything."""
        return ()

    @property
    def is_shared(self) -> bool:
        """Whether the elected node does it for the whole cluster."""
        return False

    def report(self, node: NodeView) -> Iterable[Outcome]:
        """What drift says of it."""
        if all(map(node.has, self.sections)):
            return self.compare(node)
        return [Unchecked((node.name,), self.name, "the site file has changed since the snapshot")]

    def is_fatal(self, outcome: Finding | Unchecked) -> bool:
        """Whether a deploy fails on something that it cannot fix. Otherwise it warns."""
        if isinstance(outcome, Unchecked):
            return isinstance(outcome, CheckFailed)
        return outcome.severity == "error"

    def explain(self, finding: Finding) -> str:
        """How a deploy words a finding that it cannot fix."""
        return f"{sentence(finding)}. {finding.fix}"
