"""Many nodes at once from the login node, over one connection. ClusterShell is the engine."""

import base64
import json
import math
import shlex
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import ClusterShell

from gpuprov import node
from gpuprov.connectors.lines import Lines
from gpuprov.connectors.log import logger
from gpuprov.connectors.pool import Pool
from gpuprov.connectors.session import Command, whole_script

AT_ONCE = 64
# The second is all the Python that a minimal RHEL 8 has.
_PYTHON = '"$(command -v python3 || echo /usr/libexec/platform-python)"'


@dataclass(frozen=True)
class Result:
    node: str
    status: int | None
    """None if it ran out of time."""
    stdout: str
    stderr: str


def fan_out(
    login: Pool,
    work: Mapping[str, Mapping[str, str]],
    seconds: int,
    on_result: Callable[[Result], object],
) -> None:
    """`work` has, for each script, the login node's command for a shell on each of its nodes.

    Where the login node cannot do it, some nodes or all get no result.
    """
    request = {
        "library": _engine_sources(),
        "at_once": AT_ONCE,
        "seconds": seconds,
        "work": [(whole_script(script), dict(shells)) for script, shells in work.items()],
    }
    rounds = math.ceil(sum(map(len, work.values())) / AT_ONCE)

    def on_line(line: str) -> None:
        name, status, stdout, stderr = json.loads(line)
        text = zlib.decompress(base64.b64decode(stdout)).decode(errors="replace")
        on_result(Result(name, status, text, stderr))

    def on_complaint(line: str) -> None:
        logger.debug("Fanning out: %s", line)

    command = Command(
        f"exec {_PYTHON} -I -c {shlex.quote(node.source('fanout.py'))}",
        stdout=Lines(on_line).feed,
        stderr=Lines(on_complaint).feed,
        stdin=BytesIO(zlib.compress(json.dumps(request).encode())),
        timeout=(rounds + 1) * seconds,
    )
    with suppress(OSError, json.JSONDecodeError):
        login.run(command)


def _engine_sources() -> dict[str, str]:
    package = Path(ClusterShell.__file__).parent
    return {
        str(file.relative_to(package.parent)): file.read_text(encoding="utf-8")
        for file in package.rglob("*.py")
        if file.parent.name != "CLI"
    }
