"""Runs a command, and writes what its whole tree of processes cost: measure.py FILE COMMAND...

It is a process of its own because it adopts orphans, such as ssh's ControlPersist masters, and
because a child's peak memory starts at its parent's.
"""

import ctypes
import json
import os
import re
import resource
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36
_SAMPLE_SECONDS = 0.1
_SAMPLING_SHARE = 0.03
"""Of one core, at most."""


def descendants(pid: int) -> Iterator[int]:
    with suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            for child in map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split()):
                yield child
                yield from descendants(child)


def kibibytes(pid: int) -> int:
    """Its proportional set size, so that pages which forks share are counted once."""
    with suppress(OSError):
        if size := re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M):
            return int(size[1])
    return 0


def sample(sizes: list[int], done: threading.Event) -> None:
    pause = _SAMPLE_SECONDS
    while not done.wait(pause):
        before = time.thread_time()
        sizes.append(sum(map(kibibytes, list(descendants(os.getpid())))))
        pause = max(_SAMPLE_SECONDS, (time.thread_time() - before) / _SAMPLING_SHARE)


def end_orphans() -> None:
    for pid in list(descendants(os.getpid())):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    with suppress(ChildProcessError):
        while True:
            os.wait()


def main(file: str, *command: str) -> int:
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise SystemExit("this system cannot adopt orphans, whose CPU time would go uncounted")
    sizes: list[int] = []
    done = threading.Event()
    threading.Thread(target=sample, args=(sizes, done), daemon=True).start()
    start = time.perf_counter()
    try:
        status = subprocess.call(command)
        wall = time.perf_counter() - start
    finally:
        done.set()
        end_orphans()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    megabytes = max([usage.ru_maxrss, *sizes]) * 1024 / 1e6
    cost = {"wall": wall, "cpu": usage.ru_utime + usage.ru_stime, "memory": megabytes}
    Path(file).write_text(json.dumps(cost))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
