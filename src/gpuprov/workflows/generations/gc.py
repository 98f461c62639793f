"""Removing the generations that no job can be using."""

from collections.abc import Callable, Sequence
from pathlib import Path

from gpuprov.errors import GpuprovError
from gpuprov.node.agent.generations import Generations
from gpuprov.node.agent.sweep import sweep
from gpuprov.workflows.generations.published import Published
from gpuprov.workflows.generations.retention import BlindSpot, Usage


def collect_garbage(
    envs: Sequence[Published], usage: Usage, days: float, dry: bool, log: Callable[[str], None]
) -> int:
    """The exit status: 1 if a removal failed, or else 3 if a blind spot kept a generation."""
    status = 0
    for env, generation in ((e, g) for e in envs for g in e.generations):
        outcome = "would be removed" if dry else "removed"
        reason = usage.reason_to_keep(env.label, generation, days)
        if isinstance(reason, BlindSpot):
            outcome, status = f"kept, as {reason} (see --older-than)", status or 3
        elif reason:
            outcome = f"kept, as {reason}"
        elif not dry:
            try:
                env.call(Generations.remove, generation.number)
            except GpuprovError as error:
                outcome, status = f"not removed: {error}", 1
        log(f"{env.title} {generation.number}: {outcome}")
    for agent in [] if dry else {env.node: env.agent for env in envs}.values():
        if swept := agent.call(sweep, Path(agent.site.root), lock="cache"):
            log(f"Dropped {swept} cached files and packages that no generation needs.")
    return status
