"""One round trip for many questions: the script that asks them, and the framing of the answers."""

import base64
import binascii
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

from gpuprov import node

DEFAULT_SECONDS = 20
MAX_SECTION_BYTES = 4 << 20

SUDO_REFUSED = 77
"""The exit code of a section that needs root, where sudo does not work without a password."""

Status = Literal["ok", "absent", "error", "timeout"]

_STATUS_BY_EXIT_CODE: dict[int, Status] = {0: "ok", 124: "timeout", 127: "absent", 137: "timeout"}
_CHUNK = re.compile(r"@gpuprov ([0-9]{1,6}) ([A-Za-z0-9+/=]+)")
_TRAILER = re.compile(r"\nexit ([0-9]{1,3})\Z")


@dataclass(frozen=True)
class Section:
    """A read-only POSIX sh script. It exits 127 where the thing asked about is absent."""

    name: str
    script: str
    is_local: bool = False
    """No change that is made on another node alters its answer."""

    @classmethod
    def from_file(cls, name: str, **variables: object) -> Self:
        return cls(name, node.script(f"sections/{name}.sh", **variables))


@dataclass(frozen=True)
class Reading:
    """A section's answer: stdout and stderr together."""

    status: Status
    exit_code: int | None
    text: str


Readings = Mapping[str, Reading]
"""By section name."""


def probe_script(sections: Sequence[Section], seconds: int = DEFAULT_SECONDS) -> str:
    calls = [f"section {i} {shlex.quote(s.script)} &" for i, s in enumerate(sections)]
    runner = node.script("probe.sh", seconds=seconds, max_bytes=MAX_SECTION_BYTES)
    return "\n".join([runner, *calls, "wait"])


def read_answers(sections: Sequence[Section], lines: Iterable[str]) -> dict[str, Reading]:
    """Readings by section name. Other lines, such as a login banner, are passed over."""
    chunks: defaultdict[int, list[str]] = defaultdict(list)
    for line in lines:
        if match := _CHUNK.fullmatch(line.strip()):
            chunks[int(match[1])].append(match[2])
    return {section.name: _reading("".join(chunks[i])) for i, section in enumerate(sections)}


def _reading(encoded: str) -> Reading:
    try:
        raw = base64.b64decode(encoded)
    except binascii.Error:
        return Reading("error", None, "the answer was cut short")
    if len(raw) >= MAX_SECTION_BYTES:
        return Reading("error", None, f"more than {MAX_SECTION_BYTES >> 20} MiB of output")
    text = raw.decode(errors="replace")
    trailer = _TRAILER.search(text)
    if not trailer:
        return Reading("timeout", None, text)
    exit_code = int(trailer[1])
    return Reading(_STATUS_BY_EXIT_CODE.get(exit_code, "error"), exit_code, text[: trailer.start()])
