"""How commands reach nodes."""
