"""Work in a forked process, so that a GPU that crashes or hangs takes only its own along."""

from __future__ import annotations

import ctypes
import os
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import wait
from typing import Any

_SET_PARENT_DEATH_SIGNAL = 1
_TICK_SECONDS = 0.5
_EXIT_SECONDS = 5


class WorkerError(Exception):
    """It crashed or hung."""


class Worker:
    """Runs `work(pause, *arguments)`. `pause()` returns once the parent has called `resume`."""

    def __init__(self, work: Callable[..., Any], *arguments: object) -> None:
        self.result: Any = None
        self.error: Exception | None = None
        self.is_running = True
        self._is_paused = False
        self.pipe, self._childs_end = Pipe()
        parent, self._pid = os.getpid(), os.fork()
        if not self._pid:
            try:
                self._serve(parent, work, arguments)
            finally:
                os._exit(0)
        self._childs_end.close()

    @property
    def is_working(self) -> bool:
        return self.is_running and not self._is_paused

    def resume(self) -> None:
        self._is_paused = False
        with suppress(OSError):  # If it has died, `receive` says so.
            self.pipe.send(None)

    def receive(self) -> None:
        try:
            self._is_paused, self.result, self.error = self.pipe.recv()
        except (EOFError, OSError):
            number = self._reap()
            hung = number in (signal.SIGALRM, None)
            self.error = WorkerError("it hung" if hung else f"it crashed with signal {number}")
            return
        if not self._is_paused:
            self._reap()  # By then the driver has released the GPU.

    def stop(self, error: Exception) -> None:
        """Does not wait for it: a process that is stuck in the driver cannot die."""
        if self.is_running:
            os.kill(self._pid, signal.SIGKILL)
            self.is_running, self.error = False, error

    def _reap(self) -> int | None:
        """The signal that ended it, or 0. None if it is stuck in the driver on its way out."""
        self.is_running, deadline = False, time.monotonic() + _EXIT_SECONDS
        while time.monotonic() < deadline:
            pid, status = os.waitpid(self._pid, os.WNOHANG)
            if pid:
                return os.WTERMSIG(status)
            time.sleep(0.01)
        return None

    def _serve(self, parent: int, work: Callable[..., Any], arguments: Iterable[object]) -> None:
        ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL))
        if os.getppid() != parent:
            return
        silence = os.open(os.devnull, os.O_WRONLY)
        for stream in (1, 2):  # Or a stuck process would keep the connection open.
            os.dup2(silence, stream)
        try:
            self._childs_end.send((False, work(self._pause, *arguments), None))
        except Exception as error:
            self._childs_end.send((False, None, error))

    def _pause(self) -> None:
        self._childs_end.send((True, None, None))
        self._childs_end.recv()


def supervise(
    workers: Iterable[Worker], seconds: float, tick: Callable[[], object] = lambda: None
) -> None:
    """Returns when each has paused or ended. `tick` is called about twice a second."""
    workers, began = list(workers), time.monotonic()
    next_tick = began + _TICK_SECONDS
    while working := {worker.pipe: worker for worker in workers if worker.is_working}:
        ready = wait(list(working), max(0, next_tick - time.monotonic()))
        for pipe, worker in working.items():
            if pipe in ready:
                worker.receive()
            elif time.monotonic() > began + seconds:
                worker.stop(WorkerError(f"it hung: no result within {seconds:.0f} s"))
        if time.monotonic() >= next_tick:
            print(flush=True)  # This raises once nobody listens, which ends the workers too.
            tick()
            next_tick = time.monotonic() + _TICK_SECONDS
