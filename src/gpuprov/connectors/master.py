"""One OpenSSH login that many shells and jumps share."""

import io
import os
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, suppress
from typing import TextIO

import gevent

from gpuprov import node
from gpuprov.connectors.channel import Process, UnreachableError

_POLL_SECONDS = 0.01


class Master:
    """A ControlMaster's socket, and its process if this run started it."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._process: Process | None = None
        self._echo_to: TextIO | None = None

    @property
    def is_open(self) -> bool:
        with socket.socket(socket.AF_UNIX) as client:
            try:
                client.connect(self.path)
            except BlockingIOError:
                pass  # Its queue is full.
            except OSError:
                return False
        return True

    def client(self, *arguments: str) -> list[str]:
        """An ssh command that uses this login or fails, and never makes a login of its own."""
        path = self.path.replace("%", "%%")
        return ["ssh", "-S", path, "-o", "ProxyCommand=false", *arguments]

    def start(self, ssh: Sequence[str], seconds: float) -> None:
        """Log in, with the terminal free for ssh's prompts. Raises UnreachableError."""
        self.close()
        self._process = Process(["sh", "-c", node.source("lifeline.sh"), "sh", *ssh])
        stderr = bytearray()
        listening = gevent.spawn(self._listen, self._process, stderr)
        with _terminal() as self._echo_to, gevent.Timeout(seconds, False):
            while not (listening.dead or self.is_open):
                listening.join(_POLL_SECONDS)
        self._echo_to = None
        if not self.is_open:
            self.close()
            raise UnreachableError(stderr.decode(errors="replace").strip() or "the login timed out")

    def close(self) -> None:
        if self._process:
            self._process.close()

    def _listen(self, process: Process, stderr: bytearray) -> None:
        """ssh prompts on the terminal, but gives a second factor's instructions on stderr."""
        with suppress(OSError):
            while block := process.recv_stderr(4096):
                stderr[:] = stderr[-4096:] + block
                if self._echo_to:
                    print(block.decode(errors="replace"), end="", file=self._echo_to, flush=True)


def can_prompt() -> bool:
    with suppress(OSError), open("/dev/tty", "rb"):
        return True
    return "SSH_ASKPASS" in os.environ


@contextmanager
def _terminal() -> Iterator[TextIO | None]:
    """Hold back other output, since pyinfra's spinner would write over a prompt."""
    if not sys.stderr.isatty():
        yield None
        return
    terminal, held = sys.stderr, io.StringIO()
    terminal.flush()
    try:
        with redirect_stderr(held):
            yield terminal
    finally:
        terminal.write(held.getvalue())
