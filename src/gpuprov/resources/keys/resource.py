"""The keys in the homes that a node writes to."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from gpuprov.findings import Finding, Outcome
from gpuprov.node import script
from gpuprov.probe.frame import Section
from gpuprov.resources import Change, Node, NodeView, Resource, remedies
from gpuprov.resources.keys.compare import WantedKeys, check_keys
from gpuprov.resources.keys.offered import offered_keys
from gpuprov.resources.keys.probe import HERE, key_variables
from gpuprov.resources.privileges import privileged_change
from gpuprov.resources.storage.probe import mount_section, parse_mount
from gpuprov.topology import Topology


@dataclass(frozen=True)
class Keys(Resource):
    keys: WantedKeys
    ssh_names: Sequence[str]
    """What the controller's ssh calls the node, to tell which keys it logs in with."""
    ssh_config: Path | None
    mounts: Mapping[str, Section] = field(default_factory=dict)
    """By each filesystem's path: the mount that must be there before a home in it is written."""
    is_shared: bool = False
    is_strict: bool = False

    name = "accounts"

    @classmethod
    def wanted(cls, topology: Topology, node: str) -> Iterator["Keys"]:
        """With root there may be keys to revoke even where no user is listed any more."""
        site, sudo = topology.site, topology.may_sudo(node)
        lists_users = bool(site.users or site.accounts.keys)
        if (lists_users or sudo) and topology.writes_homes(node):
            keys = WantedKeys(site.name, site.users, sudo, with_login=lists_users)
            names = {node, site.connection.hostname.format(node=node), *site.login_nodes[:1]}
            mounts = dict(_mounts(topology, node))
            yield cls(
                keys, sorted(names), site.connection.ssh_config, mounts, topology.shares_homes
            )

    @property
    def sections(self) -> list[Section]:
        return [self.keys.section, *self.mounts.values()]

    def compare(self, node: NodeView) -> Iterator[Outcome]:
        offered = partial(offered_keys, self.ssh_names, self.ssh_config, node.ssh_key)
        absent = [path for path, s in self.mounts.items() if not parse_mount(node.reading(s)).type]
        return check_keys(node.name, self.keys, node.reading(self.keys.section), offered, absent)

    def changes(self, node: Node, findings: Sequence[Finding]) -> Iterator[Change]:
        functions = script(HERE / "fix.sh", **key_variables(self.keys.label, self.keys.sudo))
        yield privileged_change(node, remedies(findings), functions, self.keys.sudo)


def _mounts(topology: Topology, node: str) -> Iterator[tuple[str, Section]]:
    for path, filesystem in topology.site.filesystems.items():
        server = filesystem.server
        if server and server.node == node and server.path in (None, path):
            yield path, mount_section(server.mount or path)
        elif topology.mounts(node, path):
            yield path, mount_section(path)
