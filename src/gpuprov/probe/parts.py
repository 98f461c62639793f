"""Sections that hold several answers, and reading values out of tools' text."""

import json
import re
from typing import Any

from gpuprov import node
from gpuprov.probe.frame import Reading, Section

_HEADING = re.compile(r"^==> (.+) <==$", re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def section_of_parts(name: str, **variables: object) -> Section:
    return Section(name, node.script("sections/parts.sh", f"sections/{name}.sh", **variables))


class Parts(dict[str, str]):
    """A reading's parts by heading, in order. One that is missing reads as empty."""

    def __init__(self, reading: Reading) -> None:
        pieces = _HEADING.split(_COLOUR.sub("", reading.text))
        super().__init__(zip(pieces[1::2], map(str.strip, pieces[2::2]), strict=True))

    def __missing__(self, name: str) -> str:
        return ""

    def file(self, path: str) -> str:
        """The first file whose path ends so."""
        return next((text for name, text in self.items() if name.endswith(path)), "")

    def exit_code(self, command: str) -> int | None:
        return number(self[f"{command} exit"])

    @property
    def unfinished(self) -> str | None:
        """The command that was running when the section ran out of time."""
        last = next(reversed(self), "")
        is_command = "/" not in last and last != "denied" and not last.endswith(" exit")
        return last if last and is_command else None


def fields(text: str, separator: str = ":") -> dict[str, str]:
    """`key: value` lines. The first of each key counts."""
    found: dict[str, str] = {}
    for line in text.splitlines():
        key, separated, value = line.partition(separator)
        if separated:
            found.setdefault(key.strip(), value.strip())
    return found


def search(pattern: str, text: str) -> str | None:
    """The first group of the first match."""
    match = re.search(pattern, text, re.MULTILINE | re.ASCII)
    return match[1] if match else None


def number(text: str | None) -> int | None:
    """16 for `16x`, and None for `N/A`."""
    digits = search(r"\A\s*(\d{1,20})", text or "")
    return int(digits) if digits else None


def version(text: str | None) -> str | None:
    return search(r"\A\s*(\d{1,9}(?:\.\d{1,9})+)", text or "")


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0][:200]


def failure_of(reading: Reading) -> str:
    """Why a section that reads files did not succeed."""
    if reading.status == "timeout":
        return "no answer in time. Is a mount stale?"
    return first_line(reading.text).rpartition(": ")[2] or "it failed with no message"


def embedded_json(text: str) -> Any:
    """The JSON among a tool's warnings, or None."""
    for start in re.finditer(r"^[\[{]", text, re.MULTILINE):
        try:
            return json.JSONDecoder().raw_decode(text, start.start())[0]
        except (ValueError, RecursionError):
            continue
    return None
