"""`gpuprov drift`."""

from gpuprov import fleet  # First, because it patches what the others import.

# isort: split

import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import click

from gpuprov.cli.arguments import site_argument
from gpuprov.cli.reporting import emit, file_option, report_options, write
from gpuprov.errors import InputError
from gpuprov.inventory import select
from gpuprov.probe.frame import Reading, Section
from gpuprov.probe.slurm import parse_nodes
from gpuprov.report.progress import progress
from gpuprov.resources.envs.hashes import hashes_section
from gpuprov.site import Site
from gpuprov.workflows.drift import Drift, Questions, Snapshot
from gpuprov.workflows.drift.normalize import normalize

_HASHING_TIMEOUTS = 90
"""How many times probe_timeout the hashing may take: half an hour by default."""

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
    as_json: bool,
    html: Path | None,
    prometheus: Path | None,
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
            snapshot = _take_snapshot(connected, deep)
    if save:
        write(save, snapshot.dumps())
    drift = Drift(site, snapshot)
    report = drift.report(nodes, earlier)
    targets = drift.targets if html else None
    status = emit(site, report, as_json, html, prometheus, targets=targets, taken=snapshot.taken)
    click.get_current_context().exit(status)


def _take_snapshot(nodes: fleet.Fleet, deep: bool) -> Snapshot:
    site = nodes.site
    snapshot = Snapshot(site.name, time.time(), deep=deep, limited=nodes.nodes != site.nodes)
    answers, slurm = snapshot.answers, nodes.slurm_nodes()
    steadied = cache(normalize)

    def ask(
        what: str,
        which: Sequence[str],
        sections_for: Callable[[str], Sequence[Section]],
        timeout: int | None = None,
    ) -> None:
        with progress(what, len(which)) as advance:
            said = nodes.probe(sections_for, advance, which, timeout)
        for node, answer in said.items():
            if not isinstance(answer, fleet.Unreached):
                readings = {name: steadied(name, reading) for name, reading in answer.items()}
                answers[node] = {**answers.get(node, {}), **readings}
            elif node in answers:
                lost = Reading("error", None, answer.reason)
                answers[node] = {**answers[node], **{s.name: lost for s in sections_for(node)}}
            else:
                snapshot.unreached[node] = answer.reason

    awake = {node for node in nodes.nodes if not nodes.skip_reason(node)}
    ask("Reading nodes", nodes.nodes, Questions(site, awake, deep, ask_slurm=not slurm))
    if len(answers) < len(awake):
        # Others take over what was to be read by a node that did not answer.
        questions = Questions(site, answers, deep, ask_slurm=not slurm)
        owed = {n: [s for s in questions(n) if s.name not in said] for n, said in answers.items()}
        if stand_ins := [node for node, sections in owed.items() if sections]:
            ask("Reading shared files", stand_ins, owed.__getitem__)
    if deep:
        roots = [
            n for n, r in answers.items() if "installed" in r and r["installed"].status == "ok"
        ]
        sections = [hashes_section(site.root)]
        ask("Hashing envs", roots, lambda _: sections, site.probe_timeout * _HASHING_TIMEOUTS)
    for node, readings in answers.items():
        if "slurm-nodes" in readings:
            slurm = parse_nodes(readings["slurm-nodes"])
            answers[node] = {name: r for name, r in readings.items() if name != "slurm-nodes"}
    snapshot.slurm = slurm
    return snapshot
