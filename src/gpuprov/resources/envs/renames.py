"""Recognising an env or an architecture that has only been renamed, and so needs no build."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from gpuprov.envs.targets import arch_target, is_same_hardware
from gpuprov.errors import InputError
from gpuprov.resources import NodeView
from gpuprov.resources.root.probe import Installed
from gpuprov.resources.root.routes import Routes
from gpuprov.site import Software


@dataclass(frozen=True)
class Renames:
    """Finds, for a label, the earlier one whose generations it is yet to inherit."""

    site: Software
    routes: Routes
    installed: Installed
    node: NodeView

    def of_arch(self, arch: str) -> dict[str, str]:
        """Also for the envs that have left the site file, since queued jobs may name them."""
        renames = {}
        for old in self._labels_on(self.routes.earlier_arch(self.installed, arch)):
            new = f"{old.rpartition('_')[0]}_{arch}"
            if self._is_due(new, old):
                renames[new] = old
        return renames

    def of_env(self, label: str, spec: str | None) -> str | None:
        """An unlisted env with the same contents. A label in use takes back only its own."""
        if not self._unlisted:
            return None
        own, (name, _, arch) = self.installed.env(label), label.rpartition("_")
        earlier_arch = self.routes.earlier_arch(self.installed, arch)
        for old in [*self._labels_on(earlier_arch), *self._labels_on(arch)]:
            env = self.installed.env(old)
            specs = [env.latest.spec, *env.latest.held_at] if env.latest else []
            is_own = env.state.earlier_name == name
            if spec in specs and (is_own or not own.latest) and self._is_due(label, old):
                return old
        return None

    def _labels_on(self, arch: str | None) -> Iterator[str]:
        return (label for label in self._unlisted if label.rpartition("_")[2] == arch)

    @cached_property
    def _unlisted(self) -> list[str]:
        return [label for label in self.installed.labels if not self.routes.offers(label)]

    def _is_due(self, new: str, old: str) -> bool:
        env = self.installed.env(old)
        if not env.target or self.installed.has_inherited(new, old):
            return False
        if self.installed.is_behind(new, old):
            return True
        with suppress(InputError):
            target = arch_target(self.site, new.rpartition("_")[2], self.node.observe, env.target)
            return is_same_hardware(env.target, target)
        return False
