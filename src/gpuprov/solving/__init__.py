"""Locking an env that will run: solve, read the binaries, judge, and try older releases."""

from gpuprov.solving.choosing import Choice, choose
from gpuprov.solving.examining import Examiner

__all__ = ["Choice", "Examiner", "choose"]
