import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from gpuprov import fleet
from gpuprov.cli.reporting import file_option, write
from gpuprov.discovery.ansible import Inventory, read_inventory
from gpuprov.discovery.bare import declare_drivers, driver_report, next_commands
from gpuprov.discovery.classes import sort_nodes
from gpuprov.discovery.found import LAYOUT, Found
from gpuprov.discovery.roles import Roles
from gpuprov.discovery.sites import scheduler_keys, site_from, without_classes
from gpuprov.discovery.writing import site_text
from gpuprov.errors import GpuprovError, InputError, RemoteError, did_you_mean
from gpuprov.findings import printable
from gpuprov.probe.parts import Parts, first_line
from gpuprov.probe.slurm import SlurmNode, nodes_section, parse_nodes
from gpuprov.report.folding import natural_order
from gpuprov.site import load_site
from gpuprov.site.locate import site_file
from gpuprov.site.model import SCHEMA
from gpuprov.site.nodes import by_value, expand, fold
from gpuprov.site.yamlfile import parse_yaml
from gpuprov.workflows.extend import extend, read_nodes

_PATH = click.Path(path_type=Path)
_ROUTES = "The inventory's addresses, ports and users are not used. Put them in ~/.ssh/config."


@click.command("discover")
@click.argument("ranges", metavar="[NODES]...", nargs=-1)
@click.option("--into", type=_PATH, metavar="SITE", help="Add NODES to this site's file.")
@click.option("--dry", is_flag=True, help="With --into: show the edit, and do not make it.")
@click.option("--login", metavar="HOST", help="The login node, whose Slurm lists the GPU nodes.")
@click.option("--partition", help="Take this partition's nodes, with or without GPUs.")
@click.option("--ansible", type=_PATH, metavar="FILE", help="An inventory: a file or a folder.")
@click.option("--via", type=click.Choice(["openssh", "paramiko", "slurm"]), help="connection.via")
@click.option("--hostname", metavar="PATTERN", help="What ssh calls a node, as {node}.cluster.")
@click.option("--name", help="The site's name.")
@click.option("--root", metavar="PATH", help="The site's root. By default gpuprov in your home.")
@file_option("--output", "Write the site to this new file, rather than to stdout.")
def command(ranges: tuple[str, ...], into: Path | None, dry: bool, **options: Any) -> None:
    """Write a site file from real nodes, or add nodes to one.

    \b
    gpuprov discover --login HOST             every GPU node that its Slurm has
    gpuprov discover 'gpu[01-08]'             these nodes
    gpuprov discover --ansible hosts.ini      an inventory's hosts
    gpuprov discover --into SITE 'gpu[30-31]' a new node type
    """
    try:
        nodes = expand(ranges)
    except ValueError as error:
        raise InputError(str(error)) from None
    if not into:
        if dry:
            raise click.UsageError("--dry goes with --into")
        raise SystemExit(_new_site(nodes, **options))
    if given := [f"--{name}" for name, value in options.items() if value]:
        raise click.UsageError(f"{given[0]} is for a new site, and does not go with --into")
    if not nodes:
        raise click.UsageError("name the nodes to add, as in: --into SITE 'gpu[30-31]'")
    report, status = extend(load_site(site_file(into)), nodes, dry, _inventory(into))
    for title, lines in report.items():
        if lines:
            click.echo("\n".join([click.style(f"{title}:", bold=True), *lines, ""]))
    raise SystemExit(status)


def _inventory(named: Path) -> str:
    """The site's inventory, for the commands to run next."""
    if named.suffix == ".py":
        return str(named)
    by_convention = Path(f"{site_file(named).parent}.py")
    return str(by_convention) if by_convention.is_file() else "INVENTORY"


def _new_site(
    nodes: Sequence[str],
    login: str | None,
    partition: str | None,
    ansible: Path | None,
    via: str | None,
    hostname: str | None,
    name: str | None,
    root: str | None,
    output: Path | None,
) -> int:
    if output and output.exists():
        raise InputError(f"{output} exists. Add nodes to it with --into, or name another file.")
    roles = Roles(read_inventory(ansible) if ansible else Inventory())
    connection = {k: v for k, v in {"via": via, "hostname": hostname}.items() if v}
    login = login or fold(roles.login) or _first_with_slurm(roles.controllers, connection)
    login = login or fold(roles.bastions)
    if not login and (partition or not (nodes or ansible)):
        otherwise = "" if partition else ", NODES or --ansible"
        raise click.UsageError(f"name a --login node{otherwise}")
    keys: dict[str, Any] = {
        "schema": SCHEMA,
        "name": name or re.split(r"[-_]?login|[.,\[]", login)[0] or "cluster",
        "root": root or "/unknown",
        "scheduler": None,
        "connection": connection,
        "login": {"nodes": login} if login else None,
    }
    slurm, home = _ask_login(login, connection) if login else ({}, "")
    logins = expand(login) if login else ()
    named = nodes or roles.to_read(slurm, logins)
    if ansible and not (named or slurm):
        raise InputError(f"{ansible}: it lists no compute node, and no Slurm was found to ask")
    is_guess, nodes = not (nodes or slurm), _chosen(named, slurm, partition, login)
    keys["scheduler"] = {"kind": "slurm"} if slurm else None
    with fleet.connect(site_from(keys | {"compute": {"new": {"nodes": nodes}}})) as reach:
        reach.try_when_down(named)
        found = list(read_nodes(reach, nodes).values())
    found = roles.compute_among(found) if is_guess else found
    compute = {each.name for each in found}
    storage = roles.storage(compute, logins)
    keys["storage"] = {"nodes": fold(storage)} if storage else None
    if slurm:
        keys["scheduler"] = scheduler_keys(found) | ({"partition": partition} if partition else {})
    groups = sort_nodes(found, {}, slurm, (keys["scheduler"] or {}).get("partition"))
    notes = [*_unread(found), *roles.left_out({*compute, *logins, *storage}, slurm)]
    notes += [_ROUTES] if roles.inventory.sets_routes else []
    if not groups:
        raise GpuprovError("No node could be read.", *map(printable, notes))
    if not root:
        homes = (Parts(each.state.reading(LAYOUT))["home"] for each in found if each.state)
        keys["root"] = f"{home or next(homes, '')}/gpuprov"
        notes.append("The root is a guess. Choose a folder with room for the envs.")
    reasons = declare_drivers(without_classes(reach.site), groups, {f.name: f for f in found})
    text = site_text(keys, groups, notes)
    site = site_from(parse_yaml(Path("site.yaml"), text).data)
    write(output, text) if output else click.echo(text, nl=False)
    bare = [node for group in groups for node in group.bare_nodes]
    advice = [*driver_report(site, bare, reasons), *next_commands(site, bare, "INVENTORY")]
    for note in [*notes, *(note for group in groups for note in group.notes), *advice]:
        click.echo(printable(note), err=True)
    return 3 if any(each.unread for each in found) else 0


def _first_with_slurm(hosts: Sequence[str], connection: dict[str, str]) -> str:
    for host in hosts:
        try:
            if _ask_login(host, connection)[0]:
                return host
        except GpuprovError as error:
            click.echo(printable(f"Not asked for Slurm: {error}"), err=True)
    return ""


def _ask_login(nodes: str, connection: dict[str, str]) -> tuple[dict[str, SlurmNode], str]:
    """Slurm's nodes, if there is a Slurm, and the home folder."""
    keys = {"schema": SCHEMA, "name": "new", "root": "/unknown", "connection": connection}
    group = {"nodes": nodes}
    site = site_from(
        keys | {"scheduler": {"kind": "slurm"}, "login": group, "compute": {"new": group}}
    )
    login, section = site.login_nodes[0], nodes_section()
    with fleet.connect(site) as reach:
        try:
            readings = reach.node(login).read([section, LAYOUT])
        except RemoteError as error:
            raise GpuprovError(f"{login}: {error}") from None
    reading = readings[section.name]
    if "Could not establish a configuration source" in reading.text:
        click.echo(f"{login} has Slurm's commands, but no slurm.conf.", err=True)
    elif reading.status not in ("ok", "absent"):
        said = first_line(reading.text.strip().rpartition("\n")[2]) or "it did not answer"
        raise GpuprovError(f"{login}: Slurm could not list its nodes: {printable(said)}")
    return parse_nodes(reading), Parts(readings[LAYOUT.name])["home"]


def _chosen(
    nodes: Sequence[str], slurm: dict[str, SlurmNode], partition: str | None, login: str
) -> list[str]:
    if not slurm and (partition or not nodes):
        raise InputError(f"{login} has no scontrol that works in an ssh command. Name the NODES.")
    if partition:
        members = [name for name in nodes or slurm if name in slurm]
        nodes = [name for name in members if partition in slurm[name].partitions]
        if not nodes:
            hint = did_you_mean(partition, {p for node in slurm.values() for p in node.partitions})
            raise InputError(f'--partition: "{partition}" has none of the nodes.{hint}')
    with_gpus = [name for name, node in slurm.items() if node.gpus]
    return sorted(nodes or with_gpus or slurm, key=natural_order)


def _unread(found: Sequence[Found]) -> Iterator[str]:
    unknown = ((each.name, each.unread) for each in found if each.unread and not each.slurm)
    for reason, names in by_value(unknown).items():
        yield f"{fold(names)}: left out: {reason}"
