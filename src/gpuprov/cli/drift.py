from pathlib import Path
from typing import Any

import click

from gpuprov import fleet
from gpuprov.cli.arguments import site_argument
from gpuprov.cli.reporting import emit, file_option, report_options, write
from gpuprov.errors import InputError
from gpuprov.inventory import select
from gpuprov.site import Site
from gpuprov.workflows.drift import Drift, Snapshot
from gpuprov.workflows.drift.collecting import take_snapshot

_snapshot_file = click.Path(dir_okay=False, path_type=Path)


@click.command("drift")
@site_argument
@click.option("--limit", multiple=True, metavar="NODES", help="Groups, classes or node ranges.")
@click.option("--deep", is_flag=True, help="Hash the envs' files, and load profiles on every node.")
@file_option("--save", "Keep a snapshot of what the nodes said.")
@click.option("--since", type=_snapshot_file, help="Also show what changed since this snapshot.")
@click.option("--from", "origin", type=_snapshot_file, help="Judge this snapshot, asking no node.")
@report_options
def command(
    site: Site,
    limit: tuple[str, ...],
    deep: bool,
    save: Path | None,
    since: Path | None,
    origin: Path | None,
    **reports: Any,
) -> None:
    """Show how nodes differ from the site file, from their peers and from the past.

    Nothing is written on any node, and no node is woken.
    """
    nodes = select(site, limit)
    earlier = Snapshot.read(since, site.name) if since else None
    if origin:
        snapshot = Snapshot.read(origin, site.name)
        if deep and not snapshot.deep:
            raise InputError(f"--deep: {origin} was saved without it, and so holds no hashes")
        if snapshot.limited and not limit:
            asked = snapshot.answers.keys() | snapshot.unreached.keys()
            nodes = tuple(node for node in nodes if node in asked) or nodes
    else:
        with fleet.connect(site, limit) as connected:
            snapshot = take_snapshot(connected, deep)
    if save:
        write(save, snapshot.dumps())
    drift = Drift(site, snapshot)
    report = drift.report(nodes, earlier)
    targets = drift.targets if reports["html"] else None
    raise SystemExit(emit(site, report, **reports, targets=targets, taken=snapshot.taken))
