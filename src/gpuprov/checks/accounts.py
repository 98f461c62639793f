"""A site's accounts, packages and keys on one node. Shared homes are asked of one node alone."""

from collections.abc import Container, Iterator, Mapping
from functools import partial

from gpuprov.findings import Outcome
from gpuprov.probe.frame import Reading, Section
from gpuprov.resources.accounts.resource import WantedSystem, check_system
from gpuprov.resources.keys.compare import WantedKeys, check_keys
from gpuprov.resources.keys.offered import offered_keys
from gpuprov.resources.storage.probe import mount_section, parse_mount
from gpuprov.site import Site
from gpuprov.site.duties import keeps_homes, may_sudo, mounts_it

Present = Container[str] | None
"""The nodes in reach, among which one is elected for shared things. By default all."""


def sections(site: Site, node: str, present: Present = None) -> list[Section]:
    return [*WantedSystem(site, node).sections, *key_sections(site, node, present)]


def outcomes(
    site: Site, node: str, readings: Mapping[str, Reading], present: Present = None
) -> Iterator[Outcome]:
    system = WantedSystem(site, node)
    for section in system.sections:
        yield from check_system(system, readings[section.name])
    yield from key_outcomes(site, node, readings, present)


def key_sections(site: Site, node: str, present: Present = None) -> list[Section]:
    wanted = wanted_keys(site, node, present)
    return [wanted.section, *_mounts(site, node).values()] if wanted else []


def key_outcomes(
    site: Site,
    node: str,
    readings: Mapping[str, Reading],
    present: Present = None,
    key_file: str | None = None,
) -> Iterator[Outcome]:
    if wanted := wanted_keys(site, node, present):
        names = {node, site.connection.hostname.format(node=node), *site.login_nodes[:1]}
        offered = partial(offered_keys, names, site.connection.ssh_config, key_file)
        mounts = _mounts(site, node).items()
        unmounted = [path for path, s in mounts if not parse_mount(readings[s.name]).type]
        yield from check_keys(node, wanted, readings["keys"], offered, unmounted)


def wanted_keys(site: Site, node: str, present: Present = None) -> WantedKeys | None:
    """With root there may be keys to revoke even where no user is listed any more."""
    lists_users, sudo = bool(site.users or site.accounts.keys), may_sudo(site, node)
    if (lists_users or sudo) and keeps_homes(site, node, present):
        return WantedKeys(site.name, site.users, sudo, with_login=lists_users)
    return None


def _mounts(site: Site, node: str) -> dict[str, Section]:
    """By each filesystem's path: the mount that must be there before a home in it is written."""
    mounts = {}
    for path, filesystem in site.filesystems.items():
        server = filesystem.server
        if server and server.node == node and server.path in (None, path):
            mounts[path] = mount_section(server.mount or path)
        elif mounts_it(site, path, node):
            mounts[path] = mount_section(path)
    return mounts
