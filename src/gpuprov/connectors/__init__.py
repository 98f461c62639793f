"""How commands reach nodes."""

from gpuprov.connectors.run import skip_reason

__all__ = ["skip_reason"]
