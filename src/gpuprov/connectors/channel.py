"""The byte streams to and from a command."""

import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

import gevent
import gevent.os
from gevent import socket

_EXIT_SECONDS = 2


class UnreachableError(ConnectionError):
    """pyinfra treats any OSError as the failure of one host, not of the whole run."""


class Channel(Protocol):
    def sendall(self, data: bytes, /) -> None: ...
    def recv(self, size: int, /) -> bytes: ...
    def recv_stderr(self, size: int, /) -> bytes: ...
    def has_ended(self) -> bool: ...
    def close(self) -> None: ...


class Process:
    """A local command as a channel. It costs two open files, and no fork of the interpreter."""

    def __init__(self, command: Sequence[str]) -> None:
        self._stdio, stdio = socket.socketpair()
        self._stderr, stderr = socket.socketpair()
        with stdio, stderr:
            ends = [stdio.fileno(), stdio.fileno(), stderr.fileno()]
            for end in ends:
                os.set_blocking(end, True)
            self._pid: int | None = gevent.os.posix_spawnp(
                command[0],
                command,
                os.environ,
                file_actions=[(os.POSIX_SPAWN_DUP2, end, fd) for fd, end in enumerate(ends)],
                setsigdef=[signal.SIGPIPE],
            )

    def sendall(self, data: bytes) -> None:
        self._stdio.sendall(data)

    def recv(self, size: int) -> bytes:
        return _receive(self._stdio, size)

    def recv_stderr(self, size: int) -> bytes:
        return _receive(self._stderr, size)

    def has_ended(self) -> bool:
        """Call it only between replies: it would consume a byte of output."""
        try:
            os.read(self._stdio.fileno(), 1)
        except BlockingIOError:
            return False
        except ConnectionError:
            pass
        return True

    def close(self) -> None:
        """Close its stdin. If it does not exit, send SIGTERM and then SIGKILL."""
        pid, self._pid = self._pid, None
        if pid is None:
            return
        self._stdio.close()
        self._stderr.close()
        with suppress(ChildProcessError, ProcessLookupError):
            for signal_number in (signal.SIGTERM, signal.SIGKILL):
                with gevent.Timeout(_EXIT_SECONDS, False):
                    gevent.os.waitpid(pid, 0)
                    return
                os.kill(pid, signal_number)


def output_of(command: Sequence[str]) -> tuple[str, str]:
    """The stdout and stderr of a local command, whose stderr must fit in a socket's buffer."""
    process = Process(command)
    try:
        stdout = b"".join(iter(lambda: process.recv(1 << 16), b""))
        stderr = b"".join(iter(lambda: process.recv_stderr(1 << 16), b""))
    finally:
        process.close()
    return stdout.decode(errors="replace"), stderr.decode(errors="replace")


def _receive(stream: socket.socket, size: int) -> bytes:
    try:
        return bytes(stream.recv(size))
    except ConnectionResetError:
        return b""
