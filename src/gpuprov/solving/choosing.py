"""Bringing an env's lock, and what is kept beside it, up to date."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from gpuprov.compatibility import Result
from gpuprov.envs.examination import Examination, read_examination, write_examination
from gpuprov.envs.lock import Lock, read_lock, write_lock
from gpuprov.envs.locking import solve, stale_cause
from gpuprov.envs.renamed import copy_earlier_lock
from gpuprov.envs.request import EnvRequest
from gpuprov.envs.solve_conda import UnsolvableError
from gpuprov.envs.targets import Observer, class_target
from gpuprov.solving.advice import with_advice
from gpuprov.solving.examining import Examiner
from gpuprov.solving.search import Attempt, Search


@dataclass(frozen=True)
class Choice:
    lock: Lock
    results: Mapping[str, Result]
    """By class. There are none where compatibility is waived."""
    held_back: list[str]


def choose(
    request: EnvRequest,
    observer: Observer,
    examiner: Examiner | None,
    update: Collection[str] = (),
    update_all: bool = False,
    may_move: bool = True,
) -> Choice:
    """Pins that are locked already stay, unless they are to be updated or cannot run.

    Without `may_move`, a lock that is not stale is kept even if it cannot run.
    """
    copy_earlier_lock(request)
    stored = read_lock(request.lock_path)
    earlier = None if update_all else stored
    valid = None if update or not earlier or stale_cause(earlier, request) else earlier
    lock = valid or solve(request, earlier, update)
    examination = read_examination(request, lock)
    if "compatibility" in request.waived:
        if examiner and not examination:
            examination = examiner.examine(request, lock)
        return Choice(_store(request, stored, lock, examination), {}, [])

    classes = request.site.archs[request.arch]
    targets = {name: class_target(spec, observer) for name, spec in classes.items()}
    search = Search(request, targets, examiner, earlier, update)
    if valid and not may_move:
        found = search.examined(search.judge(lock, examination))
    else:
        found = search.run(lock, examination)
        if found.result.verdict == "fails" and earlier and not request.spec.foreign_lock:
            found = _with_newer_releases(search, found)
        if examiner:
            found = with_advice(search, found, examiner)
    if examiner:
        examiner.keep_only(found.lock)
    lock = _store(request, stored, found.lock, found.examination)
    held_back = [
        f"held {package} at {version}, since {reason}"
        if (version := found.lock.version_of(package))
        else f"left out {package}, since {reason}"
        for package, reason in found.reasons.items()
    ]
    return Choice(lock, found.results, held_back)


def _with_newer_releases(search: Search, failed: Attempt) -> Attempt:
    """The pins at fault may come from the earlier lock, and a newer release may fix them."""
    update = {*search.update, *(hold.package for hold in failed.result.holds)}
    with suppress(UnsolvableError):
        lock = solve(search.request, search.earlier, update)
        if lock.versions() != failed.lock.versions():
            return max(failed, replace(search, update=update).run(lock), key=lambda a: a.rank)
    return failed


def _store(
    request: EnvRequest, stored: Lock | None, lock: Lock, examination: Examination | None
) -> Lock:
    """The lock lists today's GPUs, for when their nodes cannot be asked."""
    lock = lock.model_copy(update={"target": replace(lock.target, gpus=request.target.gpus)})
    if examination and examination != read_examination(request, lock):
        write_examination(request, examination)
    if lock != stored:
        write_lock(request.lock_path, lock)
    return lock
