"""`gpuprov verify`."""

from gpuprov import fleet  # First, because it patches what the others import.

# isort: split

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from pathlib import Path

import click
from gevent.pool import Pool

from gpuprov.cli.arguments import site_argument
from gpuprov.cli.reporting import emit, report_options
from gpuprov.connectors.shell import RemoteError
from gpuprov.envs.targets import class_target
from gpuprov.errors import InputError
from gpuprov.findings import Outcome, Report, Unchecked
from gpuprov.probe.state import NodeState
from gpuprov.report.progress import progress
from gpuprov.resources.gpus.computation import Trial, not_run
from gpuprov.resources.gpus.health import HEALTH
from gpuprov.resources.gpus.node import check_node, errors_among
from gpuprov.site import Site
from gpuprov.workflows.verify.jobs import run_as_jobs, run_directly, trials_for, uses_jobs

_AT_ONCE = 64


@click.command("verify")
@site_argument
@click.option("--limit", multiple=True, metavar="NODES", help="Groups, classes or node ranges.")
@click.option("--every-node", is_flag=True, help="Compute on every GPU of every node.")
@click.option("--health-only", is_flag=True, help="Run nothing on the GPUs, and queue no job.")
@click.option(
    "--wait",
    type=click.IntRange(min=1),
    metavar="SECONDS",
    help="How long a job may stay in the queue. By default connection.queue_wait.",
)
@report_options
def command(
    site: Site,
    limit: tuple[str, ...],
    every_node: bool,
    health_only: bool,
    wait: int | None,
    as_json: bool,
    html: Path | None,
    prometheus: Path | None,
) -> None:
    """Check the health of every GPU, and run a computation in each env on each class."""
    if health_only and every_node:
        raise click.UsageError("--every-node is about the computation, which --health-only omits")
    report = Report()
    with fleet.connect(site, limit or ["compute"]) as nodes:
        if not (chosen := [node for node in nodes.nodes if node in site.class_of]):
            raise InputError(f"--limit: {', '.join(limit)} holds no compute node")
        states = _read_health(nodes, chosen, report)
        if not health_only:
            faulty = {node for error in errors_among(report.findings) for node in error.nodes}
            seconds = wait or site.connection.queue_wait
            report.add(*_compute(nodes, states, faulty, every_node, seconds))
    targets = {
        name: class_target(spec, lambda names: [states[n].target for n in names if n in states])
        for name, spec in site.compute.items()
    }
    raise SystemExit(emit(site, report, as_json, html, prometheus, targets=targets))


def _read_health(nodes: fleet.Fleet, chosen: list[str], report: Report) -> dict[str, NodeState]:
    site, states = nodes.site, {}
    with progress("Reading nodes", len(chosen)) as advance:
        answers = nodes.probe(lambda _: HEALTH, advance, chosen)
    for node, answer in answers.items():
        if isinstance(answer, fleet.Unreached):
            report.add(Unchecked((node,), "node", answer.reason))
            continue
        states[node], slurm = NodeState(answer, site.hardware), nodes.slurm_nodes()
        report.add(*check_node(site, node, states[node], slurm.get(node)))
        if uses_jobs(site) and node not in slurm:
            reason = "Slurm has no node of this name" if slurm else "no login node told of Slurm"
            report.add(Unchecked((node,), "slurm.gres", reason))
    return states


def _compute(
    nodes: fleet.Fleet,
    states: Mapping[str, NodeState],
    faulty: Collection[str],
    every_node: bool,
    wait: int,
) -> Iterator[Outcome]:
    site, chosen, trials = nodes.site, set(nodes.nodes), []
    for name, spec in site.compute.items():
        if members := tuple(node for node in spec.nodes if node in chosen):
            yield from not_run(site, name, members)
            trials += trials_for(site, name, members, states, every_node)
    if not uses_jobs(site):
        for outcomes in Pool(_AT_ONCE).map(partial(_directly, nodes, states, faulty), trials):
            yield from outcomes
    elif trials:
        submitter = next(iter([*site.login_nodes, *states]), trials[0].nodes[0])
        try:
            shell = nodes.shell(submitter)
        except RemoteError as error:
            for trial in trials:
                yield from trial.unchecked(f"no job can be submitted from {submitter}: {error}")
        else:
            yield from run_as_jobs(site, trials, shell, wait, faulty)


def _directly(
    nodes: fleet.Fleet, reached: Collection[str], faulty: Collection[str], trial: Trial
) -> list[Outcome]:
    node = min(trial.nodes, key=lambda node: (node not in reached, node in faulty))
    if node not in reached:
        return trial.unchecked("no node answered")
    try:
        return run_directly(nodes.site, trial, node, nodes.shell(node))
    except RemoteError as error:
        return trial.unchecked(str(error), [node])
