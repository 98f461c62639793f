"""Lines of text from blocks of any bytes."""

from collections.abc import Callable


class Lines:
    def __init__(self, on_line: Callable[[str], object]) -> None:
        self._on_line = on_line
        self._unended = bytearray()

    def feed(self, block: bytes) -> None:
        ended, newline, rest = block.rpartition(b"\n")
        if newline:
            for line in (self._unended + ended).decode(errors="replace").split("\n"):
                self._on_line(line)
            self._unended.clear()
        self._unended += rest

    def finish(self) -> None:
        if self._unended:
            self.feed(b"\n")
