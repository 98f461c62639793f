"""The users' commands. They lie in ROOT/libexec, and run on the Python under ROOT/tools."""

import shlex
import sys


class CommandError(Exception):
    """A failure that the user can read, with no traceback."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


class RefusalError(CommandError):
    """The request is wrong, or cannot be met."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message, 2)
        self.option = option


def note(text: str) -> None:
    print(f"{sys.argv[0]}: {text}", file=sys.stderr)


def quote(*words: str) -> str:
    """For bash, on one line. sbatch obeys #PBS and #BSUB even below the head, and refuses CRLF."""
    return shlex.join(words).replace("\n", r"'$'\n''")
