"""Idempotent pyinfra operations, for any deploy."""
