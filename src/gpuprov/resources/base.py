"""What every managed thing defines: where it applies, what it reads, its comparison and its fix."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from gpuprov.findings import CheckFailed, Finding, Outcome, Unchecked, sentence
from gpuprov.probe.frame import Section
from gpuprov.resources.node import Node, NodeView
from gpuprov.resources.remedy import Remedy, remedies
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
    takes_long: ClassVar[bool] = False
    """While it is fixed, the resources of later steps get their `head_start`."""
    is_shared = False
    """The elected node does it for the whole cluster."""
    is_strict = False
    """A deploy also fails on its warnings."""

    @classmethod
    def wanted(cls, topology: Topology, node: str) -> Iterable["Resource"]:
        """What the site wants of this kind on a node. Most nodes get none of most kinds."""
        return ()

    @property
    @abstractmethod
    def sections(self) -> Sequence[Section]:
        """What it reads. The sections of all resources are fetched in one round trip."""

    @abstractmethod
    def compare(self, node: NodeView) -> Iterable[Outcome]: ...

    def fix(self, node: Node, remedy: Remedy) -> None:
        """Carry out one of the remedies that `compare` gave."""
        raise NotImplementedError

    def changes(self, node: Node, findings: Sequence[Finding]) -> Iterable[Change]:
        """For the findings that are `mendable`. Override it to fix several at once."""
        return (Change([r.action], partial(self.fix, node, r)) for r in remedies(findings))

    def head_start(self, node: Node) -> None:
        """Fetch in the background what `changes` will need. Only caches and locks change."""
        return

    def report(self, node: NodeView) -> Iterable[Outcome]:
        """What drift says of it."""
        if all(map(node.has, self.sections)):
            return self.compare(node)
        return [Unchecked((node.name,), self.name, "the site file has changed since the snapshot")]

    def is_fatal(self, outcome: Finding | Unchecked) -> bool:
        """Whether a deploy fails on something that it cannot fix. Otherwise it warns."""
        if isinstance(outcome, Unchecked):
            return self.is_strict or isinstance(outcome, CheckFailed)
        return self.is_strict or outcome.severity == "error"

    def explain(self, finding: Finding) -> str:
        """How a deploy words a finding that it cannot fix."""
        return f"{sentence(finding)}. {finding.fix}"
