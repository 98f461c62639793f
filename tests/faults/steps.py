"""Finding a deploy's steps from outside: in commands, output, the job's log and new files."""

import os
import re
import select
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tests.integration.warm_root import ROOT

PATIENCE_SECONDS = 900

_COMMANDS = "base64 chmod curl env ln mktemp mv rm sbatch tar"
_POLL_SECONDS = 0.01


@dataclass(frozen=True)
class Step:
    node: str
    what: str

    def __str__(self):
        return f"{self.node}: {self.what}"


class Tripwire:
    """Holds each of a node's commands that change files, until it has been seen."""

    def __init__(self, lab, node):
        self.node = node
        self._folder = lab.path("/tmp/wire", node)
        self._folder.mkdir()
        self._folder.chmod(0o755)
        self._report, self._leave = map(self._fifo, ("report", "leave"))
        for name in _COMMANDS.split():
            with lab.path(f"/usr/local/bin/{name}", node).open("x") as shim:
                shim.write(Path(__file__).with_name("tripwire.sh").read_text())
                os.fchmod(shim.fileno(), 0o755)

    def fileno(self):
        return self._report

    def arm(self):
        _drain(self._report)
        _drain(self._leave)
        (self._folder / "armed").touch()

    def disarm(self):
        (self._folder / "armed").unlink(missing_ok=True)
        os.write(self._leave, b"\n" * 100)

    def steps(self):
        for command in _drain(self._report).decode().split("\0")[:-1]:
            yield Step(self.node, _general(command))
            os.write(self._leave, b"\n")

    def _fifo(self, name):
        os.mkfifo(self._folder / name)
        (self._folder / name).chmod(0o666)
        return os.open(self._folder / name, os.O_RDWR | os.O_NONBLOCK)


def steps_of(deploy, output, wires, log, files):
    """Each step once, as it happens. `files` maps more steps to the paths that show them."""
    seen, deadline = set(), time.monotonic() + PATIENCE_SECONDS
    while deploy.poll() is None:
        assert time.monotonic() < deadline, f"the deploy hangs:\n{output.read_text()}"
        select.select(wires, [], [], _POLL_SECONDS)
        for step in _happening(output, wires, log, files):
            if step not in seen:
                seen.add(step)
                yield step


def _happening(output, wires, log, files):
    for name in re.findall(r"Starting operation: (.*?) *\n", output.read_text()):
        yield Step("head", f'"{name}"')
    with suppress(FileNotFoundError):
        yield from (Step("gpu1", line) for line in re.findall(r"(== .*)\n", log.read_text()))
    yield from (step for step, path in files.items() if os.path.lexists(path))
    for wire in wires:
        yield from wire.steps()


def _general(command):
    """Without what differs from one deploy to the next."""
    command = re.sub(r"AAAA.*", "*", command.replace(f"{ROOT}/", ""), flags=re.DOTALL)
    command = re.sub(
        r"(?<=\.gpuprov-upload\.)\w+|(?<=_keys\.)\w+|(?<=_sshd\.)(?!pub)\w+", "*", command
    )
    return re.sub(r"[0-9a-f]{8,}|\d+", "*", command)


def _drain(fifo):
    try:
        return os.read(fifo, 1 << 16)
    except BlockingIOError:
        return b""
