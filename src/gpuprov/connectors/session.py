"""A long-lived shell on a node, which serves one command at a time."""

import os
import secrets
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO

import gevent

from gpuprov import node
from gpuprov.connectors.channel import Channel, UnreachableError

Sink = Callable[[bytes], object]

_BLOCK = 1 << 18
FOREVER = 10**8
_STDERR_GRACE_SECONDS = 1


@dataclass(frozen=True)
class Command:
    text: str
    stdout: Sink
    stderr: Sink
    stdin: str | IO[bytes] = ""
    timeout: float | None = None


class Session:
    """Close it after any exception: that also ends the command that it was serving."""

    def __init__(self, channel: Channel, seconds: float) -> None:
        """Raises UnreachableError, with the channel's stderr, if no shell answers in time."""
        self.close = channel.close
        self._channel = channel
        self._marker = f"@gpuprov-{secrets.token_hex(8)}"
        stderr = bytearray()
        try:
            with gevent.Timeout(seconds, TimeoutError):
                # Output of banners and start-up files precedes this reply, and is dropped.
                self._send(f"{node.source('session.sh')}\nreply {self._marker} 0\n")
                self._read_reply(lambda _banner: None, stderr.extend)
        except BaseException as error:
            channel.close()
            if isinstance(error, TimeoutError):
                raise UnreachableError(f"no shell answered within {seconds} s") from None
            if isinstance(error, OSError):
                raise UnreachableError(stderr.decode(errors="replace").strip() or error) from None
            raise

    @property
    def has_ended(self) -> bool:
        """Whether the connection closed since the last command."""
        return self._channel.has_ended()

    def run(self, command: Command) -> int:
        """The exit status. Raises TimeoutError, or UnreachableError if the connection is cut."""
        # The node enforces the timeout too, in case the connection is lost.
        arguments = (
            f"{command.timeout + 1 if command.timeout else FOREVER} {shlex.quote(command.text)}"
        )
        serve = f"serve {self._marker}"
        with gevent.Timeout(command.timeout or None, TimeoutError):
            # The braces make sh read a request to its end first, so a truncated one never runs.
            if isinstance(command.stdin, str):
                self._send(f"{{ {serve} run {arguments} {shlex.quote(command.stdin)}; }}\n")
                return self._read_reply(command.stdout, command.stderr)
            size = size_of(command.stdin)
            # sh reads ahead, so the bytes must wait until it has stopped reading.
            self._send(f"{{ reply {self._marker} 0; {serve} feed {arguments} {size}; }}\n")
            self._read_reply(command.stdout, command.stderr)
            feeding = gevent.spawn(self._feed, command.stdin, size)
            try:
                return self._read_reply(command.stdout, command.stderr)
            finally:
                feeding.kill()

    def _send(self, request: str) -> None:
        with _ignoring_disconnect():
            self._channel.sendall(request.encode(errors="surrogateescape"))

    def _feed(self, source: IO[bytes], size: int) -> None:
        with _ignoring_disconnect():
            while size and (block := source.read(min(size, _BLOCK))):
                self._channel.sendall(block)
                size -= len(block)
        if size:
            self.close()

    def _read_reply(self, stdout: Sink, stderr: Sink) -> int:
        errors = gevent.spawn(self._read_stream, self._channel.recv_stderr, stderr)
        try:
            status = self._read_stream(self._channel.recv, stdout)
            errors.join(_STDERR_GRACE_SECONDS if status is None else None)
        finally:
            errors.kill()
        if status is None or errors.value != status:
            raise UnreachableError("the connection closed")
        return status

    def _read_stream(self, receive: Callable[[int], bytes], sink: Sink) -> int | None:
        """Pass on all that precedes the marker, and return the status that follows it."""
        marker = self._marker.encode()
        pending = b""
        while True:
            block = b""
            with _ignoring_disconnect():
                block = receive(_BLOCK)
            if not block:
                sink(pending)
                return None
            pending += block
            output, found, status = pending.partition(marker)
            if found and b"\n" in status:
                sink(output)
                return int(status.split()[0])
            # The marker may have arrived in part, but holds no line end.
            safe = len(output) if found else max(len(output) - len(marker), output.rfind(b"\n") + 1)
            sink(pending[:safe])
            pending = pending[safe:]


def whole_script(script: str) -> str:
    """For sh's stdin. The braces make it read to the end first, so a cut script runs not at all."""
    return f"{{\n{script}\n}} </dev/null\n"


def size_of(file: IO[bytes]) -> int:
    """Also rewinds the file."""
    file.seek(0, os.SEEK_END)
    size = file.tell()
    file.seek(0)
    return size


@contextmanager
def _ignoring_disconnect() -> Iterator[None]:
    """`_read_reply` reports a disconnect instead, once it has collected stderr."""
    try:
        yield
    except TimeoutError:
        raise
    except (OSError, EOFError):
        pass
