"""A site as a pyinfra inventory."""

import fnmatch
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuprov.errors import GpuprovError, InputError, did_you_mean
from gpuprov.site import Site, load_site
from gpuprov.site.current import recall, remember
from gpuprov.site.locate import HOST_DATA_KEY
from gpuprov.site.nodes import LOCAL, expand

if TYPE_CHECKING:
    from pyinfra.api import Host

Group = list[str] | tuple[list[str], dict[str, Any]]


def groups(site_file: str | Path) -> dict[str, Group]:
    """pyinfra's groups: all, login, compute, storage, and one per architecture and per class."""
    in_pyinfra_command = getattr(sys.modules.get("pyinfra"), "is_cli", False)
    if in_pyinfra_command:
        from gpuprov import pyinfra_internals  # Others need not import pyinfra.

        pyinfra_internals.speed_up_planning()
        pyinfra_internals.end_work_before_disconnecting()
    try:
        site = load_site(site_file)
    except GpuprovError as error:
        # pyinfra's command shows a traceback for any other exception in an inventory file.
        if in_pyinfra_command:
            print(error, file=sys.stderr)
            raise SystemExit(error.exit_status) from None
        raise
    hosts = {
        name: [node if node == LOCAL else f"@gpuprov/{node}" for node in nodes]
        for name, nodes in members(site).items()
    }
    return {**hosts, "all": (hosts["all"], host_data(site))}


def members(site: Site) -> dict[str, tuple[str, ...]]:
    """The nodes of each group."""
    return {
        "all": site.nodes,
        "login": site.login_nodes,
        "compute": tuple(site.class_of),
        "storage": site.storage_nodes,
        **{arch: site.nodes_of(arch) for arch in site.archs},
        **{name: spec.nodes for name, spec in site.compute.items()},
    }


def select(site: Site, limit: Iterable[str]) -> tuple[str, ...]:
    """The nodes of some groups, node ranges or globs, in the site's order. By default all."""
    named = members(site)
    chosen: set[str] = set()
    for text in limit:
        for term in re.findall(r"(?:\[[^\]]*\]|[^,\s])+", text) or [text]:
            nodes = set(named[term] if term in named else _matching(site, term)) & set(site.nodes)
            if not nodes:
                hint = did_you_mean(term, [*(name for name in named if named[name]), *site.nodes])
                raise InputError(f'--limit: "{term}" matches no node of site {site.name}.{hint}')
            chosen |= nodes
    return tuple(node for node in site.nodes if node in chosen or not chosen)


def _matching(site: Site, term: str) -> Iterable[str]:
    if "*" in term or "?" in term:
        return fnmatch.filter(site.nodes, term)
    try:
        return expand(term)
    except ValueError as error:
        raise InputError(f"--limit: {error}") from None


def host_data(site: Site) -> dict[str, Any]:
    return {HOST_DATA_KEY: remember(site), "gpuprov_probe_timeout": site.probe_timeout}


def site_of(host: "Host") -> Site:
    """The site that a host of `groups()` belongs to."""
    if not (path := host.data.get(HOST_DATA_KEY)):
        raise InputError(
            f"{host.name} belongs to no site. Make the inventory with gpuprov.inventory.groups()."
        )
    return recall(path)
