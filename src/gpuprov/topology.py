"""Which node does what. Work on a shared filesystem is done once, by an elected node."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from gpuprov.site import Site


def _every_node(_node: str) -> bool:
    return True


@dataclass(frozen=True)
class Topology:
    site: Site
    is_available: Callable[[str], bool] = _every_node
    """Whether a node can be elected."""
    is_in_limit: Callable[[str], bool] = _every_node
    all_represent: bool = False
    """Every compute node is asked what is otherwise asked of one for each architecture."""

    def first(self, nodes: Iterable[str]) -> str | None:
        """Every election takes the first available node, in the site file's order."""
        return next(filter(self.is_available, nodes), None)

    @cached_property
    def lead(self) -> str | None:
        """The node that writes to a shared root and submits jobs: a login node, if possible."""
        return self.first(chain(self.site.login_nodes, self.site.class_of))

    def installs(self, node: str) -> bool:
        """Whether the node is the one that writes to the root that it sees."""
        return node == self.lead if self.site.is_shared else node in self.site.class_of

    def archs_under_root_of(self, node: str) -> list[str]:
        return list(self.site.archs) if self.site.is_shared else [self.arch_of(node)]

    def arch_of(self, node: str) -> str:
        return self.site.arch_of(self.site.class_of[node])

    @cached_property
    def selected(self) -> frozenset[str]:
        """The compute nodes within --limit. A limit that names none, such as `login`, means all."""
        nodes = self.site.class_of
        return frozenset(filter(self.is_in_limit, nodes)) or frozenset(nodes)

    def selected_archs(self, node: str) -> list[str]:
        """The architectures whose envs the node builds."""
        archs = self.archs_under_root_of(node)
        if not self.site.is_shared:
            return archs
        return [arch for arch in archs if not self.selected.isdisjoint(self.site.nodes_of(arch))]

    def representative_node(self, arch: str, installer: str) -> str | None:
        """The node that loads an architecture's profiles, and builds if there is no scheduler."""
        if not self.site.is_shared:
            return installer
        return self.first(chain.from_iterable(c.nodes for c in self.site.archs[arch].values()))

    def is_representative(self, node: str) -> bool:
        return node in self.site.class_of and (
            self.all_represent or node == self.representative_node(self.arch_of(node), node)
        )

    def has_users(self, node: str) -> bool:
        """Whether people log in or run jobs there."""
        return node in self.site.class_of or node in self.site.login_nodes

    def may_sudo(self, node: str) -> bool:
        site = self.site
        nodes = {"login": site.login_nodes, "compute": site.class_of, "storage": site.storage_nodes}
        return any(node in nodes[kind] for kind in site.system.sudo)

    @property
    def slurm_includes_writer(self) -> str | None:
        """Not elected: the files may be on that node's own disk."""
        site = self.site
        include = site.scheduler.include if site.scheduler else None
        return (include.node or next(iter(site.login_nodes), None)) if include else None

    @property
    def shares_homes(self) -> bool:
        declared = self.site.accounts.shared_homes
        return self.site.is_shared if declared is None else declared

    def writes_homes(self, node: str) -> bool:
        return node == self._administrator if self.shares_homes else self.has_users(node)

    def mounts(self, node: str, path: str) -> bool:
        nodes = self.site.filesystems[path].nodes
        return node in nodes if nodes else self.has_users(node)

    def manages(self, node: str, path: str) -> bool:
        """Whether the node makes the filesystem's work folders and sets its quotas."""
        filesystem = self.site.filesystems[path]
        if filesystem.server:
            return node == filesystem.server.node
        if not filesystem.is_shared:
            return self.mounts(node, path)
        if filesystem.nodes:
            with_root = list(filter(self.may_sudo, filesystem.nodes))
            return node == self.first(with_root or filesystem.nodes)
        return node == self._administrator

    @cached_property
    def _administrator(self) -> str | None:
        """Never a compute node where there are login nodes: it may lack root on the mounts."""
        return self.first(self.site.login_nodes or self.site.class_of)
