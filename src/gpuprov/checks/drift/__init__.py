"""How nodes differ from the site file, from their peers and from the past."""

from gpuprov.checks.drift.judge import Drift
from gpuprov.checks.drift.questions import Questions
from gpuprov.checks.drift.snapshot import Snapshot

__all__ = ["Drift", "Questions", "Snapshot"]
