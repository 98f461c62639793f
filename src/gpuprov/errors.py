"""The errors that a user can cause or cure. Their text names the place, the cause and the cure."""

import difflib
import re
from collections.abc import Iterable

_URL_SECRETS = (
    re.compile(r"(?<=://)[^/\s]+(?=@)"),
    re.compile(r"(?<=/t/)[\w-]{8,}(?=/)"),
    re.compile(r"(?i)(?:(?<=token=)|(?<=signature=)|(?<=[?&]sig=))[^&\s]+"),
)


class GpuprovError(Exception):
    """Something went wrong that is no bug, so it is shown without a traceback."""

    exit_status = 1

    def __init__(self, *problems: str) -> None:
        super().__init__(redact("\n".join(problems)))


class InputError(GpuprovError):
    """A file or an argument is wrong."""

    exit_status = 2


class RemoteError(GpuprovError):
    """A script failed on a node, or the node stopped answering."""


def redact(text: str) -> str:
    """Hide the passwords and tokens in any URLs."""
    for pattern in _URL_SECRETS:
        text = pattern.sub("***", text)
    return text


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing where no choice is close."""
    close = difflib.get_close_matches(word, list(choices), n=1)
    return f' Did you mean "{close[0]}"?' if close else ""
