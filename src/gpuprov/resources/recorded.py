"""Nodes whose answers have been read already, for drift and discover."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from gpuprov.probe.frame import Readings, Section
from gpuprov.probe.state import NodeState
from gpuprov.resources.node import NodeView, T


@dataclass(frozen=True)
class RecordedNode(NodeView):
    name: str
    states: Mapping[str, NodeState]
    """Of every node that answered."""
    results: dict[Hashable, Any] = field(default_factory=dict)
    """Shared with its peers."""

    def read(self, sections: Sequence[Section], fresh: bool = False) -> Readings:
        return {section.name: self.hardware().reading(section) for section in sections}

    def has(self, section: Section) -> bool:
        return section.name in self.hardware().readings

    def hardware(self) -> NodeState:
        return self.states[self.name]

    def peer(self, name: str) -> Self | None:
        return replace(self, name=name) if name in self.states else None

    def warn(self, message: str) -> None:
        pass

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self.results:
            self.results[key] = compute()
        result: T = self.results[key]
        return result
