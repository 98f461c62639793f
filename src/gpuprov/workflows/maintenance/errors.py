"""What ends a node's maintenance without being the node's fault, so that nothing is rolled back."""

from gpuprov.errors import GpuprovError


class PausedError(GpuprovError):
    """The same command goes on from here."""
