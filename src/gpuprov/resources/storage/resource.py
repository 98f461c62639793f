"""A site's filesystems on one node. What a shared one holds is asked of one node alone."""

import posixpath
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace

from gpuprov.findings import Outcome
from gpuprov.probe.frame import Reading, Section
from gpuprov.resources.storage.filesystem import WantedFilesystem, check_filesystem
from gpuprov.site import Site
from gpuprov.site.duties import manages, may_sudo, mounts_it, people
from gpuprov.site.filesystems import Filesystem, Limits

Present = Container[str] | None
"""The nodes in reach, among which one is elected for shared things. By default all."""


def sections(site: Site, node: str, present: Present = None) -> list[Section]:
    return [s for wanted in wanted_filesystems(site, node, present) for s in wanted.sections]


def outcomes(
    site: Site, node: str, readings: Mapping[str, Reading], present: Present = None
) -> Iterator[Outcome]:
    for wanted in wanted_filesystems(site, node, present):
        yield from check_filesystem(node, wanted, readings)


def wanted_filesystems(site: Site, node: str, present: Present = None) -> list[WantedFilesystem]:
    """One for each mount point."""
    by_mount: dict[str, WantedFilesystem] = {}
    for wanted in _wanted(site, node, present):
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
    users = dict.fromkeys(people(site), quotas.each_user) | quotas.users
    groups = dict.fromkeys(site.groups, quotas.each_group) | quotas.groups
    kinds = {"u": users, "g": groups}.items()
    return {f"{k}:{name}": limits for k, named in kinds for name, limits in named.items() if limits}


def _wanted(site: Site, node: str, present: Present) -> Iterator[WantedFilesystem]:
    for path, filesystem in site.filesystems.items():
        client = WantedFilesystem(path, filesystem.type if filesystem.check_type else None)
        server = filesystem.server
        if not manages(site, path, node, present):
            if mounts_it(site, path, node):
                yield client
        elif server is None:
            yield _managed(site, node, filesystem, client, path)
        else:
            disk = WantedFilesystem(server.mount or server.path or path)
            if mounts_it(site, path, node) and (server.path or path) != path:
                yield replace(client, type=None)  # A server may bind its own export.
            yield _managed(site, node, filesystem, disk, server.path or path)


def _managed(
    site: Site, node: str, filesystem: Filesystem, mount: WantedFilesystem, top: str
) -> WantedFilesystem:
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
        sudo=may_sudo(site, node),
        to_be_made=frozenset(made),
    )
