"""Removing the generations that nothing can be using, and the envs that are being retired."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gpuprov.errors import GpuprovError
from gpuprov.node.agent import removal
from gpuprov.node.agent.generations import Generation
from gpuprov.node.agent.sweep import sweep
from gpuprov.workflows.generations.published import Published, refreshed
from gpuprov.workflows.generations.retention import BlindSpot, Usage


@dataclass
class Collector:
    usage: Usage
    days: float | None
    dry: bool
    log: Callable[[str], None]
    status: int = 0
    """The exit status: 1 if a removal failed, or else 3 if a blind spot kept something."""

    def collect(self, envs: Sequence[Published]) -> int:
        if [env for env in envs if self._unpublish(env)]:
            envs = refreshed(envs)
        gone = set[tuple[str, str]]()
        rows = [(env, generation) for env in envs for generation in env.generations]
        # The links of renamed envs come first, as each keeps the generation that it leads to.
        for env, generation in sorted(rows, key=lambda row: bool(row[1].aliases)):
            aliases = [alias for alias in generation.aliases if (env.node, alias) not in gone]
            if self._remove(env, replace(generation, aliases=aliases)):
                gone.add((env.node, f"{env.label}/{generation.number}"))
        for agent in [] if self.dry else {env.node: env.agent for env in envs}.values():
            if swept := agent.call(sweep, Path(agent.site.root), lock="cache"):
                self.log(f"Dropped {swept} cached files and packages that no generation needs.")
        return self.status

    def _unpublish(self, env: Published) -> bool:
        """Whether the env's name has gone. A queued job may ask for it when it starts."""
        if not env.removal_began:
            return False
        named = [each for each in env.generations if each.current or each.candidate]
        reasons = (
            self.usage.reason_to_keep_name(each, env.removal_began, self.days) for each in named
        )
        reason = next(filter(None, reasons), None)
        if not (reason or self.dry):
            reason = env.call(removal.unpublish, named)
        done = "would be withdrawn" if self.dry else "withdrawn, so that nobody can enter it"
        self.log(f"{env.title}: {self._kept(reason) if reason else done}")
        return not (reason or self.dry)

    def _remove(self, env: Published, generation: Generation) -> bool:
        title, reason = (
            f"{env.title} {generation.number}",
            self.usage.reason_to_keep(generation, self.days),
        )
        try:
            if not (reason or self.dry or env.call(removal.remove_generation, generation)):
                reason = "it was used or changed a moment ago"
        except GpuprovError as error:
            self.log(f"{title}: not removed: {error}")
            self.status = 1
            return False
        done = "would be removed" if self.dry else "removed"
        self.log(f"{title}: {self._kept(reason) if reason else done}")
        return not reason

    def _kept(self, reason: str) -> str:
        if isinstance(reason, BlindSpot):
            self.status = self.status or 3
            return f"kept, as {reason} (see --older-than)"
        return f"kept, as {reason}"
