"""Gives an env its bytecode, through hard links to a cache, so that each file is compiled once.

This runs alone, under the env's own Python, which may be as old as 3.7:
python bytecode.py FOLDER CACHE PROCESSES
"""

from __future__ import annotations

import hashlib
import importlib.util
import marshal
import multiprocessing
import os
import py_compile
import random
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress

_HEADER_BYTES = 16


def sources_without_bytecode(top: str) -> Iterator[str]:
    for folder, subfolders, names in os.walk(top):
        # Packages' own test suites are a fifth of the work, and no job imports them.
        subfolders[:] = [name for name in subfolders if name != "tests"]
        paths = (os.path.join(folder, name) for name in names if name.endswith(".py"))
        yield from (p for p in paths if not os.path.exists(importlib.util.cache_from_source(p)))


def provide(source: str, cache: str) -> None:
    """Bytecode is valid for a source's size and time. Python corrects its path on import."""
    with suppress(OSError, py_compile.PyCompileError):  # packages ship templates and Python 2
        with open(source, "rb") as file:
            stamp = b"%s %d " % (importlib.util.MAGIC_NUMBER, os.fstat(file.fileno()).st_mtime)
            key = hashlib.sha256(stamp + file.read()).hexdigest()
        cached = os.path.join(cache, key[:2], key[2:32])
        target = importlib.util.cache_from_source(source)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        try:
            os.link(cached, target)
        except OSError:
            py_compile.compile(source, target, doraise=True)
            _remove_if_cut_short(target)
            os.makedirs(os.path.dirname(cached), exist_ok=True)
            os.link(target, cached)


def _remove_if_cut_short(target: str) -> None:
    """On a full disk, Python before 3.12.8 keeps what fitted, and can then never import it."""
    with open(target, "rb") as file:
        try:
            marshal.loads(file.read()[_HEADER_BYTES:])
        except (EOFError, ValueError):
            os.unlink(target)


def main(top: str, cache: str, processes: str) -> None:
    warnings.simplefilter("ignore")
    work = [(source, cache) for source in sources_without_bytecode(top)]
    random.shuffle(work)  # so that builds running side by side share it
    with multiprocessing.get_context("fork").Pool(int(processes)) as pool:
        pool.starmap(provide, work, chunksize=25)


if __name__ == "__main__":
    main(*sys.argv[1:])
