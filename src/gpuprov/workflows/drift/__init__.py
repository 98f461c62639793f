"""How nodes differ from the site file, from their peers and from the past."""

from gpuprov.workflows.drift.judge import Drift
from gpuprov.workflows.drift.snapshot import Snapshot

__all__ = ["Drift", "Snapshot"]
