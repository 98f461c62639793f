"""Which Xids have been dealt with. The kernel's log keeps them after a reset, and shows no reset.

Times here are timestamps of that log. Its clock drifts from every other, so they are compared only
with each other.
"""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

from pydantic import TypeAdapter

from gpuprov.node.atomic import replacing
from gpuprov.probe.frame import Reading
from gpuprov.probe.parts import Parts
from gpuprov.probe.slurm import SlurmNode
from gpuprov.resources.gpus.health.probe import Xid

RECORD = Path("/run/gpuprov/xids.json")
"""Only root can write to /run. The section kernel-log reads it from there."""

_SCHEMA = 1


@dataclass(frozen=True)
class Repairs:
    boot_id: str
    first_error: float | None = None
    """From here on an error waits for its repair, however old it gets."""
    drained_until: float = -1.0
    """The last Xid that the node has been drained for."""
    repaired_until: float = -1.0

    @classmethod
    def read(cls, kernel_log: Reading) -> "Repairs":
        """A record that is damaged, newer or from another boot excuses no Xid."""
        parts = Parts(kernel_log)
        empty = Repairs(parts.file("/boot_id"))
        try:
            data = json.loads(parts.file(RECORD.name))
            record = TypeAdapter(Repairs).validate_python(data)
        except (ValueError, RecursionError):
            return empty
        is_current = empty.boot_id and record.boot_id == empty.boot_id
        return record if is_current and data.get("schema") == _SCHEMA else empty

    def save(self) -> None:
        """For all to read, so that `verify` agrees, and for root alone to write, at any umask."""
        RECORD.parent.mkdir(mode=0o755, exist_ok=True)
        RECORD.parent.chmod(0o755)
        with replacing(RECORD) as draft:
            draft.touch(mode=0o644, exist_ok=False)
            draft.write_text(json.dumps({"schema": _SCHEMA, **asdict(self)}), encoding="utf-8")
            draft.chmod(0o644)

    def given(self, slurm: SlurmNode | None) -> Self:
        """Whoever resumed the node has vouched for what it was drained for."""
        # Not `is_down`: after a resume Slurm has the node NOT_RESPONDING until its next ping.
        if slurm and {"DOWN", "DRAIN", "FAIL"}.isdisjoint(slurm.state):
            return replace(self, repaired_until=max(self.repaired_until, self.drained_until))
        return self

    def covers(self, xid: Xid) -> bool:
        return xid.logged is not None and xid.logged <= self.repaired_until

    def awaits(self, xid: Xid) -> bool:
        since = self.first_error
        return since is not None and xid.logged is not None and xid.logged >= since
