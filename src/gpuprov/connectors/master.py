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
        said = bytearray()
        terminals: list[TextIO] = []
        listening = gevent.spawn(self._listen, self._process, said, terminals)
        with _terminal() as terminal, gevent.Timeout(seconds, False):
            terminals.extend([terminal] if terminal else [])
            while not (listening.dead or self.is_open):
                listening.join(_POLL_SECONDS)
        terminals.clear()
        if not self.is_open:
            self.close()
            raise UnreachableError(said.decode(errors="replace").strip() or "the login timed out")

    def close(self) -> None:
        if self._process:
            self._process.close()

    @staticmethod
    def _listen(process: Process, said: bytearray, terminals: list[TextIO]) -> None:
        """ssh prompts on the terminal, but gives a second factor's instructions on stderr."""
        with suppress(OSError):
            while block := process.recv_stderr(4096):
                said[:] = said[-4096:] + block
                for terminal in terminals:
                    print(block.decode(errors="replace"), end="", file=terminal, flush=True)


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
