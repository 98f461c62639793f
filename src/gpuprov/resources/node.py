"""A node as resources see it: live in a deploy, or recorded in a drift snapshot."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import IO, Self, TypeVar

from gpuprov.errors import RemoteError
from gpuprov.hardware.target import Target
from gpuprov.probe.frame import Reading, Readings, Section
from gpuprov.probe.state import NodeState

T = TypeVar("T")


class NodeView(ABC):
    """What a comparison needs. Nothing here changes the node."""

    name: str
    is_executing = False
    """Whether the deploy's earlier steps have been carried out, rather than only planned."""
    ssh_key: str | None = None
    """The key that the controller was told to log in with."""

    @abstractmethod
    def read(self, sections: Sequence[Section], fresh: bool = False) -> Readings:
        """From the cache, unless `fresh`. Raises RemoteError if the node does not answer."""

    @abstractmethod
    def hardware(self) -> NodeState: ...

    @abstractmethod
    def peer(self, name: str) -> Self | None:
        """Another node, if it takes part in this run."""

    @abstractmethod
    def warn(self, message: str) -> None:
        """A remark for whoever deploys. It is no finding, so drift leaves it out."""

    def has(self, section: Section) -> bool:
        """Whether it can be read. A snapshot has only what was asked when it was taken."""
        return True

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """For a costly result that is the same on all nodes, where many are compared together."""
        return compute()

    def reading(self, section: Section) -> Reading:
        return self.read([section])[section.name]

    def observe(self, nodes: Sequence[str]) -> list[Target]:
        """The hardware of those among the nodes that answer."""
        targets = []
        for peer in filter(None, map(self.peer, nodes)):
            with suppress(RemoteError):
                targets.append(peer.hardware().target)
        return targets


class Node(NodeView):
    """What a fix needs. Each of these raises RemoteError if it fails."""

    @abstractmethod
    def run(self, script: str, timeout: int | None = None, as_root: bool = False) -> list[str]:
        """The lines that a POSIX sh script prints."""

    @abstractmethod
    def upload(self, source: Path | IO[bytes], destination: str) -> None:
        """Writes in place: upload beside the real name, then rename."""

    @abstractmethod
    def operation_scripts(self) -> AbstractContextManager[Callable[..., str]]:
        """Gives a function from one of pyinfra's own operations to its commands, for root."""

    @abstractmethod
    def log(self, message: str) -> None: ...

    @abstractmethod
    def log_error(self, message: str) -> None: ...

    @abstractmethod
    def is_news(self, message: str) -> bool:
        """True once in a run for each message."""

    @abstractmethod
    def has_failed(self, name: str) -> bool:
        """Whether a node was unreachable, or has failed an operation of this run."""
