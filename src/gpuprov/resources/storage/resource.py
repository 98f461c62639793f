"""A site's filesystems on one node. What a shared one holds is asked of one node alone."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from gpuprov.resources import Resource
from gpuprov.resources.storage.filesystem import WantedFilesystem
from gpuprov.site import Site
from gpuprov.site.filesystems import Filesystem, Limits, is_within
from gpuprov.topology import Topology


class Mount(WantedFilesystem):
    """A filesystem that the node only needs to have mounted."""

    @classmethod
    def wanted(cls, topology: Topology, node: str) -> Iterator[Resource]:
        return (w for w in wanted_filesystems(topology, node) if not (w.work or w.quotas))


class ManagedFilesystem(WantedFilesystem):
    """A filesystem whose work folders and quotas are made on this node."""

    @classmethod
    def wanted(cls, topology: Topology, node: str) -> Iterator[Resource]:
        return (w for w in wanted_filesystems(topology, node) if w.work or w.quotas)


class RootMount(WantedFilesystem):
    """The filesystem that holds the root. Nothing is installed under a bare mount point."""

    is_prerequisite = True

    @classmethod
    def wanted(cls, topology: Topology, node: str) -> Iterator[Resource]:
        for each in wanted_filesystems(topology, node) if topology.installs(node) else ():
            if is_within(topology.site.root, each.mount):
                yield cls(each.mount, each.type, is_shared=True)


def wanted_filesystems(topology: Topology, node: str) -> list[WantedFilesystem]:
    """One for each mount point."""
    by_mount: dict[str, WantedFilesystem] = {}
    for wanted in _wanted(topology, node):
        if other := by_mount.get(wanted.mount):  # Two exports of one disk.
            work, quotas = {**other.work, **wanted.work}, {**other.quotas, **wanted.quotas}
            wanted = replace(
                other if other.work or other.quotas else wanted, work=work, quotas=quotas
            )
        by_mount[wanted.mount] = wanted
    return list(by_mount.values())


def limits_of(site: Site, filesystem: Filesystem) -> dict[str, Limits]:
    """By `u:NAME` and `g:NAME`."""
    quotas = filesystem.quotas
    users = dict.fromkeys(site.people, quotas.each_user) | quotas.users
    groups = dict.fromkeys(site.groups, quotas.each_group) | quotas.groups
    kinds = {"u": users, "g": groups}.items()
    return {f"{k}:{name}": limits for k, named in kinds for name, limits in named.items() if limits}


def _wanted(topology: Topology, node: str) -> Iterator[WantedFilesystem]:
    for path, filesystem in topology.site.filesystems.items():
        client = WantedFilesystem(path, filesystem.type if filesystem.check_type else None)
        server = filesystem.server
        if not topology.manages(node, path):
            if topology.mounts(node, path):
                yield client
        elif server is None:
            yield _managed(topology, node, filesystem, client, path)
        else:
            disk = WantedFilesystem(server.mount or server.path or path)
            if topology.mounts(node, path) and (server.path or path) != path:
                yield replace(client, type=None)  # A server may bind its own export.
            yield _managed(topology, node, filesystem, disk, server.path or path)


def _managed(
    topology: Topology, node: str, filesystem: Filesystem, mount: WantedFilesystem, top: str
) -> WantedFilesystem:
    site = topology.site
    work = {
        posixpath.relpath(f"{top}/{filesystem.work}/{name}", mount.mount): (name, group.members)
        for name, group in site.groups.items()
        if filesystem.work
    }
    made = [f"u:{name}" for name, user in site.users.items() if user.uid]
    made += [f"g:{name}" for name, group in site.groups.items() if group.gid]
    lustre = filesystem.type == "lustre"
    return replace(
        mount,
        work=work,
        quotas=limits_of(site, filesystem),
        warn_at=filesystem.quotas.warn_at,
        lustre=lustre,
        sets_quotas=lustre or not filesystem.is_shared or filesystem.server is not None,
        is_shared=filesystem.is_shared and not filesystem.server,
        sudo=topology.may_sudo(node),
        to_be_made=frozenset(made),
    )
