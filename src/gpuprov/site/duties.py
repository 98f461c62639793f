"""Which node looks after homes and filesystems, and with what rights."""

from collections.abc import Container, Iterable, Iterator

from gpuprov.errors import did_you_mean
from gpuprov.site.filesystems import is_within
from gpuprov.site.model import Site
from gpuprov.site.nodes import fold
from gpuprov.site.yamlfile import Location


def may_sudo(site: Site, node: str) -> bool:
    nodes = {"login": site.login_nodes, "compute": site.class_of, "storage": site.storage_nodes}
    return any(node in nodes[kind] for kind in site.system.sudo)


def has_users(site: Site, node: str) -> bool:
    """Whether people log in or run jobs there."""
    return node in site.class_of or node in site.login_nodes


def shares_homes(site: Site) -> bool:
    return site.is_shared if site.accounts.shared_homes is None else site.accounts.shared_homes


def keeps_homes(site: Site, node: str, present: Container[str] | None = None) -> bool:
    """Whether this node is the one that writes to the homes that it sees."""
    if not shares_homes(site):
        return has_users(site, node)
    return node == _first(site.login_nodes or site.class_of, present)


def mounts_it(site: Site, path: str, node: str) -> bool:
    nodes = site.filesystems[path].nodes
    return node in nodes if nodes else has_users(site, node)


def manages(site: Site, path: str, node: str, present: Container[str] | None = None) -> bool:
    """Whether this node makes the filesystem's folders and sets its quotas."""
    filesystem = site.filesystems[path]
    if filesystem.server:
        return node == filesystem.server.node
    if not filesystem.is_shared:
        return mounts_it(site, path, node)
    if filesystem.nodes:
        with_root = [name for name in filesystem.nodes if may_sudo(site, name)]
        return node == _first(with_root or filesystem.nodes, present)
    return node == _first(site.login_nodes or site.class_of, present)


def people(site: Site) -> list[str]:
    """The listed users, and the members of the listed groups."""
    members = (name for group in site.groups.values() for name in group.members)
    return list(dict.fromkeys((*site.users, *members)))


def _first(nodes: Iterable[str], present: Container[str] | None) -> str | None:
    return next((node for node in nodes if present is None or node in present), None)


def account_problems(site: Site) -> Iterator[tuple[Location, str]]:
    ids = {("users", name, "uid"): user.uid for name, user in site.users.items()}
    ids |= {("groups", name, "gid"): group.gid for name, group in site.groups.items()}
    holders: dict[tuple[str, int], str] = {}
    for (kind, name, key), number in ids.items():
        if number and (holder := holders.setdefault((key, number), name)) != name:
            yield (kind, name, key), f"{holder} and {name} both have {key} {number}"
    for path, filesystem in site.filesystems.items():
        at = ("filesystems", path)
        if others := set(filesystem.nodes or ()) - set(site.nodes):
            yield (*at, "nodes"), f"the site has no node {fold(others)}"
        if server := filesystem.server:
            if server.node not in site.nodes:
                hint = did_you_mean(server.node, site.nodes)
                yield (*at, "server"), f"the site has no node {server.node}.{hint}"
            if server.mount and not is_within(server.path or path, server.mount):
                yield (*at, "server"), f"{server.path or path} is not under {server.mount}"
