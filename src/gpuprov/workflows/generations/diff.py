"""How a generation differs from another, or from the env's lock."""

from collections.abc import Iterator

from gpuprov.envs.lock import differences, lock_path, parse_lock, read_lock
from gpuprov.envs.locking import staleness
from gpuprov.errors import InputError
from gpuprov.node.agent.generations import Generations
from gpuprov.site import Site
from gpuprov.workflows.generations.published import Published


def diff_lines(
    site: Site, env: Published, old: int | None, new: int | None, to_lock: bool
) -> Iterator[str]:
    current = max((g.number for g in env.generations if g.current), default=0)
    previous = max((g.number for g in env.generations if g.previous), default=0)
    old, new = old or (current if to_lock else previous), new or current
    if not old:
        yield f"{env.title}: no earlier generation"
        return
    before = parse_lock(env.call(Generations.read_lock, old, locked=False), env.title)
    modules = {g.number: " ".join(g.modules) for g in env.generations}
    if to_lock:
        after = read_lock(lock_path(site, *env.label.rsplit("_", 1)))
        if after is None:
            raise InputError(f"{env.label} has no lock. Run `gpuprov lock`.")
    else:
        after = parse_lock(env.call(Generations.read_lock, new, locked=False), env.title)
    changes = list(differences(before, after))
    if not to_lock and modules[old] != modules[new]:
        changes.append(f"~ modules {modules[old]} -> {modules[new]}")
    yield f"{env.title}: {old} -> {'its lock' if to_lock else new}"
    yield from (f"  {line}" for line in changes or ["the same packages"])
    if to_lock and (cause := staleness(site, *env.label.rsplit("_", 1))):
        yield f"  {cause} The next deploy would lock anew."
