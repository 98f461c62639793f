"""Processes that read one package after another. As a program, it is one of them."""

import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from gpuprov.linking.manifest import read_package

_MAX_PROCESSES = 4


class Readers:
    """They start when they are first needed, and end when they are closed, or with this process."""

    def __init__(self) -> None:
        self._turns = threading.Semaphore(min(_MAX_PROCESSES, os.cpu_count() or 1))
        self._all: list[subprocess.Popen[str]] = []
        self._idle: list[subprocess.Popen[str]] = []

    def read(self, archive: Path, manifest: Path) -> None:
        """Raises OSError."""
        with self._turns:
            reader = self._idle.pop() if self._idle else self._start()
            assert reader.stdin
            assert reader.stdout
            print(json.dumps([str(archive), str(manifest)]), file=reader.stdin, flush=True)
            if not (answer := reader.stdout.readline()):
                raise OSError(f"its reader ended with status {reader.wait()}")
            self._idle.append(reader)
        if error := json.loads(answer):
            raise OSError(error)

    def close(self) -> None:
        for reader in self._all:
            with suppress(BrokenPipeError), reader:
                reader.kill()

    def _start(self) -> "subprocess.Popen[str]":
        command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
        quiet = subprocess.DEVNULL
        self._all.append(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=quiet, text=True)
        )
        return self._all[-1]


def _serve() -> None:
    os.nice(10)  # An installation that runs beside it is what a deploy waits for.
    for request in sys.stdin:
        archive, manifest = map(Path, json.loads(request))
        try:
            read_package(archive, manifest.parent).save(manifest)
        except OSError as error:
            print(json.dumps(str(error)), flush=True)
        else:
            print(json.dumps(None), flush=True)


if __name__ == "__main__":
    _serve()
