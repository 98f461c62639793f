"""Giving a renamed env the generations of its earlier label.

A generation cannot be moved, and jobs may be running in it, so the new label gets links to them.
"""

import time

from gpuprov.node.agent import launch, records
from gpuprov.node.agent.generations import Generations, numbered
from gpuprov.node.agent.state import editing_state, read_state
from gpuprov.node.atomic import write_atomically
from gpuprov.node.layout import EARLIER_ARCHS, EnvPaths, earlier_archs


def inherit(new: Generations, old: Generations, is_listed: bool) -> None:
    """The caller holds the new label's lock. Numbers are kept, so that NAME@3 means the same."""
    new.paths.folder.mkdir(exist_ok=True)
    numbers = {n: number for n in old.finished() if (number := _alias(new, old, n))}
    # A build that is still queued under the old label has a number too.
    for last in numbered(old.paths.builds)[-1:]:
        new.paths.build(last).mkdir(parents=True, exist_ok=True)
    current, candidate = numbers.get(old.current or 0), numbers.get(old.candidate or 0)
    for earlier in sorted(old.once_published() & numbers.keys()):
        new.note_change(numbers[earlier], current)
    if current:
        new.publish(current)
    new.nominate(candidate)
    new.release()
    if hold := records.read(old.paths.hold):
        records.write(new.paths.hold, hold)
    protected = numbers.keys() & read_state(old.paths).protected
    with editing_state(new.paths) as state:
        state.protected = sorted({*state.protected, *(numbers[n] for n in protected)})
        state.withdrawn |= dict.fromkeys(map(str, numbers.values()), time.time())
        state.removed = None if is_listed else read_state(old.paths).removed
        state.inherited = f"{old.paths.label}/{old.current or old.candidate}"
    with editing_state(old.paths) as state:
        if state.earlier_name == new.paths.name:  # A name is taken back only once.
            state.inherited = None
    if old.paths.arch != new.paths.arch:
        _note_earlier_arch(new.paths, old.paths.arch)


def _note_earlier_arch(paths: EnvPaths, earlier: str) -> None:
    """Users' own envs and layers still carry the earlier name."""
    names = [earlier, *earlier_archs(paths.root, earlier), *earlier_archs(paths.root, paths.arch)]
    text = "".join(f"{name}\n" for name in dict.fromkeys(names) if name != paths.arch)
    write_atomically(paths.root / EARLIER_ARCHS / paths.arch, text)


def _alias(new: Generations, old: Generations, number: int) -> int | None:
    """The generation's number under the new label. Where its own is taken, few need another."""
    origin, built_as = old.paths.origin(number)
    present = {new.paths.origin(n): n for n in numbered(new.paths.folder)}
    if (origin, built_as) in present:
        return present[origin, built_as]
    builds = numbered(new.paths.builds)
    if number in present.values() or (number in builds and launch.in_progress(new.paths, number)):
        if number not in (old.current, old.candidate):
            return None
        number = max([*builds, *present.values(), *old.finished()]) + 1
    new.paths.prefix(number).symlink_to(f"../{origin.label}/{built_as}")
    return number
