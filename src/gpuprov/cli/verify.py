"""`gpuprov verify`."""

from pathlib import Path

import click

from gpuprov import fleet
from gpuprov.cli.arguments import site_argument
from gpuprov.cli.reporting import emit, report_options
from gpuprov.envs.targets import class_target
from gpuprov.errors import InputError
from gpuprov.findings import Report, Unchecked
from gpuprov.probe.state import NodeState
from gpuprov.progress import progress
from gpuprov.resources.gpus.health import HEALTH
from gpuprov.site import Site
from gpuprov.topology import Topology
from gpuprov.workflows.verify.verification import Verification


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
        with progress("Reading nodes", len(chosen)) as advance:
            answers = nodes.probe(lambda _: HEALTH, advance, chosen)
        states = {
            n: NodeState(a, site.hardware)
            for n, a in answers.items()
            if not isinstance(a, fleet.Unreached)
        }
        topology = Topology(site, {*site.login_nodes, *states}.__contains__, answers.__contains__)
        verification = Verification(topology, states, nodes.slurm_nodes(), every_node)
        for node, answer in answers.items():
            if isinstance(answer, fleet.Unreached):
                report.add(Unchecked((node,), "node", answer.reason))
            else:
                report.add(*verification.health(node))
        if not health_only:
            report.add(*verification.not_run(), *verification.compute(nodes.node, wait))
    targets = {
        name: class_target(spec, lambda names: [states[n].target for n in names if n in states])
        for name, spec in site.compute.items()
    }
    raise SystemExit(emit(site, report, as_json, html, prometheus, targets=targets))
