"""What a build is doing, in a file of its own, since the tools that it runs fill its log."""

import textwrap
from contextlib import suppress
from pathlib import Path

from gpuprov.node.agent import AgentError, records

_LONGEST = 80


def announce(build: Path, what: str) -> None:
    print(f"== {what}", flush=True)
    with suppress(OSError):
        records.write(build / "phase.json", {"phase": textwrap.shorten(what, _LONGEST)})


def current(build: Path) -> str:
    with suppress(OSError, AgentError):  # On NFS, the file may have just been replaced.
        return str(records.read(build / "phase.json").get("phase", ""))
    return ""
