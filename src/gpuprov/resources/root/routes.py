"""Which env a node's users get. That is switched only once the env has been built and proven."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from gpuprov.resources.root.probe import Installed
from gpuprov.site.nodes import LOCAL
from gpuprov.topology import Topology


@dataclass(frozen=True)
class Routes:
    envs: Sequence[str]
    """The first is the default."""
    archs: Mapping[str, Sequence[str]]
    """The nodes of each. With no nodes, or the local one, every host is the first."""
    labels: Sequence[str] | None = None
    """Every NAME_ARCH that the site offers. None where there is no site to say so."""

    @classmethod
    def of(cls, topology: Topology, node: str) -> Self:
        site, archs = topology.site, topology.archs_under_root_of(node)
        offered = {arch: site.envs_on(arch) for arch in archs}
        return cls(
            [name for name in site.envs if any(name in names for names in offered.values())],
            {arch: site.nodes_of(arch) if site.is_shared else () for arch in archs},
            [f"{name}_{arch}" for arch, names in offered.items() for name in names],
        )

    @property
    def default(self) -> str:
        return next(iter(self.envs), "")

    @cached_property
    def is_one_arch(self) -> bool:
        nodes = [name for names in self.archs.values() for name in names]
        return not nodes or LOCAL in nodes

    def offers(self, label: str) -> bool:
        return self.labels is None or label in self._offered

    @cached_property
    def _offered(self) -> frozenset[str]:
        return frozenset(self.labels or ())

    def moves(self, installed: Installed) -> list[tuple[str, str]]:
        """Each pair of a node's architecture in the installed map, and its wanted one."""
        now = installed.arch_of
        pairs = {
            (now.get(node) or now.get("*"), arch)
            for arch, nodes in self.archs.items()
            for node in nodes or ["*"]
        }
        return sorted((old, new) for old, new in pairs if old)

    def differ_from(self, installed: Installed) -> bool:
        has_moved = any(old != new for old, new in self.moves(installed))
        return has_moved or installed.default_env not in (None, self.default)

    def earlier_arch(self, installed: Installed, arch: str) -> str | None:
        """What the node map still calls its nodes, if the site no longer has that name."""
        earlier = [old for old, new in self.moves(installed) if new == arch]
        return earlier[0] if len(earlier) == 1 and earlier[0] not in self.archs else None

    def awaited(self, installed: Installed) -> list[str]:
        """The envs that a switch would put in the place of working ones, and that are not ready."""
        names = [(installed.default_env, self.default), *((name, name) for name in self.envs)]
        awaited = set()
        for old_arch, new_arch in self.moves(installed):
            is_rename = old_arch == self.earlier_arch(installed, new_arch)
            for old_name, new_name in names:
                old, new = f"{old_name}_{old_arch}", f"{new_name}_{new_arch}"
                is_behind = is_rename and old_name == new_name and installed.is_behind(new, old)
                if old in installed.envs and (new not in installed.envs or is_behind):
                    awaited.add(new)
        return sorted(awaited & self._offered)


NO_ROUTES = Routes((), {})
"""For an operation that is given no site."""
