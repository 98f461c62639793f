"""What is recorded of an env besides its history: protection, removal and renames."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from typing import Self

from gpuprov.node.agent import records
from gpuprov.node.agent.records import Record
from gpuprov.node.layout import EnvPaths


@dataclass
class State:
    protected: list[int] = field(default_factory=list)
    withdrawn: dict[str, float] = field(default_factory=dict)
    """When each generation that was never published stopped being the candidate."""
    removed: float | None = None
    """When `env remove` was first run."""
    inherited: str | None = None
    """After a rename, the earlier label and its generation at that time, as LABEL/NUMBER."""

    @property
    def earlier_name(self) -> str:
        return (self.inherited or "").rpartition("_")[0]

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(**{f.name: record[f.name] for f in fields(cls) if f.name in record})


def read_state(paths: EnvPaths) -> State:
    return State.from_record(records.read(paths.state))


@contextmanager
def editing_state(paths: EnvPaths) -> Iterator[State]:
    """The caller holds the env's lock."""
    state = read_state(paths)
    yield state
    if state != read_state(paths):
        records.write(paths.state, asdict(state))
