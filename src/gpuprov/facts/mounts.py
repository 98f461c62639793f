"""Mounted filesystems."""

from gpuprov.facts.base import Data, ProbeCommand, ProbeFact
from gpuprov.probe.mounts import MOUNTS
from gpuprov.probe.state import NodeState
from gpuprov.report.facts import plain


class Mounts(ProbeFact):
    """What is mounted where. No filesystem is touched, so a stale one cannot hang it.

    .. code:: python

        {
            "status": "ok",
            "mounts": {
                "/g": {"source": "nas:/g", "type": "nfs4", "options": ["rw"], "network": True},
            },
        }
    """

    def command(self) -> ProbeCommand:
        return self.ask(MOUNTS)

    def view(self, state: NodeState) -> Data:
        mounts = {path: plain(mount) for path, mount in (state.mounts or {}).items()}
        return {"status": state.reading(MOUNTS).status, "mounts": mounts}
