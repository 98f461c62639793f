"""Doing several things at once, on the greenlets that pyinfra runs on."""

import atexit
import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import TypeVar

from gevent import GreenletExit, get_hub, iwait, killall, monkey, sleep, spawn
from gevent.lock import RLock
from gevent.pool import Pool

Item = TypeVar("Item")
Result = TypeVar("Result")


def patch_standard_library() -> None:
    """For a program's entry point, before it imports pyinfra. pyinfra's command does the same."""
    # gevent searches every installed package for plug-ins, twice for each module that it patches.
    search, metadata.entry_points = metadata.entry_points, metadata.entry_points().select
    try:
        monkey.patch_all()
    finally:
        metadata.entry_points = search
    # Ctrl-C may strike in any greenlet. It is raised again in the main one.
    get_hub().NOT_ERROR += (KeyboardInterrupt,)


def in_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], at_once: int | None = None
) -> list[Result]:
    """Each item is started as soon as `items` yields it. An interruption ends them all."""
    pool = Pool(at_once)
    try:
        return [task.get() for task in [pool.spawn(function, item) for item in items]]
    except (KeyboardInterrupt, SystemExit, GreenletExit):
        pool.kill()
        raise


class Turns:
    """Calls that may be refused because too many are under way, such as jobs at a submit limit."""

    pause_seconds = 0.5
    lag_seconds = 10.0
    """How long a call that has ended may still count against the limit."""

    def __init__(self, is_refusal: Callable[[Exception], bool]) -> None:
        self._is_refusal = is_refusal
        self._under_way = 0
        self._last_end = -math.inf
        self._line = RLock()

    def take(self, call: Callable[[], Result], on_wait: Callable[[], object] = tuple) -> Result:
        """A refused call is made again once another has ended. With none to wait for, it fails."""
        while True:
            began, was_refused = time.monotonic(), False
            self._under_way += 1
            try:
                return call()
            except Exception as error:
                was_refused = self._is_refusal(error)
                is_alone = self._under_way == 1 and began > self._last_end + self.lag_seconds
                if is_alone or not was_refused:
                    raise
            finally:
                self._under_way -= 1
                self._last_end = self._last_end if was_refused else time.monotonic()
            on_wait()
            on_wait = tuple
            with self._line:
                sleep(self.pause_seconds)
                while self._under_way and self._last_end < began:
                    sleep(self.pause_seconds)


def for_each(function: Callable[[Item], object], items: Iterable[Item], at_once: int) -> None:
    """The first error ends the other calls, and is raised."""
    waiting = iter(list(items))

    def work() -> Exception | None:
        try:
            for item in waiting:
                function(item)
        except Exception as error:
            return error
        return None

    workers = [spawn(work) for _ in range(at_once)]
    try:
        for worker in iwait(workers):
            if error := worker.get():
                raise error
    finally:
        killall(workers)


@contextmanager
def meanwhile(function: Callable[[], object]) -> Iterator[None]:
    """The end of the block waits for it."""
    task = spawn(function)
    try:
        yield
        task.get()
    finally:
        task.kill()


def start(function: Callable[[], object]) -> None:
    """Nothing waits for it. If the program ends first, it is killed, so that it can clean up."""
    atexit.register(spawn(function).kill)


@contextmanager
def in_background(function: Callable[[], object]) -> Iterator[None]:
    """It is ended with the block."""
    task = spawn(function)
    try:
        yield
    finally:
        task.kill()
