"""Deleting a generation, and retiring a whole env. The caller holds the env's lock."""

import shutil
import time

from gpuprov.node.agent import AgentError, launch
from gpuprov.node.agent.generations import Generation, Generations, numbered, remove_tree
from gpuprov.node.agent.state import editing_state, read_state


def remove_generation(env: Generations, seen: Generation) -> bool:
    """False if it has been used, protected or published since it was seen."""
    paths, number = env.paths, seen.number
    if env.get(number) != seen:
        return False
    prefix = paths.prefix(number)
    if prefix.is_symlink():
        prefix.unlink()
        return True
    try:
        paths.own(number).chmod(0o755)
        paths.record(number).unlink()
        remove_tree(prefix)
    except PermissionError:
        raise AgentError(f"{prefix} is sealed, so only {prefix.owner()} can remove it") from None
    shutil.rmtree(paths.leases(number), ignore_errors=True)
    return True


def begin_removal(env: Generations, dry: bool) -> float | None:
    """When it began. submit_gpu_job now refuses the env, but queued jobs can still enter it."""
    if not (env.current or env.candidate):
        return None
    began = read_state(env.paths).removed or time.time()
    if not dry:
        with editing_state(env.paths) as state:
            state.removed = began
    return began


def unpublish(env: Generations, seen: list[Generation]) -> str | None:
    """Takes the env's name away, or says why not. Its generations are left to gc."""
    paths = env.paths
    if any(launch.in_progress(paths, number) for number in numbered(paths.builds)[-1:]):
        return "a build of it is under way"
    if not read_state(paths).removed or any(env.get(each.number) != each for each in seen):
        return "it was used or changed a moment ago"
    env.nominate(None)
    env.note_change(env.current, None)
    paths.link.unlink(missing_ok=True)
    env.release()
    with editing_state(paths) as state:
        state.inherited = None
    if not any(link.name.rpartition("_")[0] == paths.name for link in paths.link.parent.iterdir()):
        (paths.root / "modulefiles" / paths.name).unlink(missing_ok=True)
    return None
