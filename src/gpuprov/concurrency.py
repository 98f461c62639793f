"""Doing several things at once, on the greenlets that pyinfra runs on."""

import atexit
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from gevent import get_hub, iwait, killall, monkey, spawn
from gevent.pool import Pool

Item = TypeVar("Item")
Result = TypeVar("Result")


def patch_standard_library() -> None:
    """For a program's entry point, before it imports pyinfra. pyinfra's command does the same."""
    monkey.patch_all()
    # Ctrl-C may strike in any greenlet. It is raised again in the main one.
    get_hub().NOT_ERROR += (KeyboardInterrupt,)


def in_parallel(
    function: Callable[[Item], Result], items: Iterable[Item], at_once: int | None = None
) -> list[Result]:
    """Each item is started as soon as `items` yields it."""
    pool = Pool(at_once)
    try:
        return [task.get() for task in [pool.spawn(function, item) for item in items]]
    except KeyboardInterrupt:
        pool.kill()
        raise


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
