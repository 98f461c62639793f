"""Doing several things at once, on the greenlets that pyinfra runs on."""

import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import metadata
from typing import TypeVar

from gevent import get_hub, monkey, spawn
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
    """Each item is started as soon as `items` yields it."""
    pool = Pool(at_once)
    try:
        return [task.get() for task in [pool.spawn(function, item) for item in items]]
    except KeyboardInterrupt:
        pool.kill()
        raise


def side_by_side(*functions: Callable[[], object]) -> None:
    in_parallel(operator.call, functions)


@contextmanager
def in_background(function: Callable[[], object]) -> Iterator[None]:
    """It is ended with the block."""
    task = spawn(function)
    try:
        yield
    finally:
        task.kill()
