"""Processes on this machine."""

from pathlib import Path


def is_running(pid):
    """A zombie has ended, though nobody has reaped it yet."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
