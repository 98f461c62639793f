import re
from typing import Any

import click

from gpuprov.cli.arguments import site_argument
from gpuprov.cli.reporting import emit, report_options
from gpuprov.envs.targets import class_target
from gpuprov.errors import InputError, did_you_mean
from gpuprov.findings import Finding, Report, Unchecked
from gpuprov.fleet import connect
from gpuprov.resources.gpus.computation import chosen_envs
from gpuprov.resources.gpus.health import HEALTH
from gpuprov.resources.recorded import RecordedNode
from gpuprov.site import Site
from gpuprov.topology import Topology
from gpuprov.workflows.burn_in import burn_in
from gpuprov.workflows.burn_in.history import History
from gpuprov.workflows.verify.verification import Verification


@click.command("verify")
@site_argument
@click.option("--limit", multiple=True, metavar="NODES", help="Groups, classes or node ranges.")
@click.option(
    "--env",
    "envs",
    multiple=True,
    metavar="NAME",
    help="Compute in this env alone. NAME@next is its candidate, and NAME@3 a generation.",
)
@click.option("--every-node", is_flag=True, help="Compute on every GPU of every node.")
@click.option("--health-only", is_flag=True, help="Run nothing on the GPUs, and queue no job.")
@click.option(
    "--burn-in",
    "seconds",
    type=click.IntRange(1, 86400),
    metavar="SECONDS",
    help="Also stress and measure every GPU for so long, and try an all-reduce between nodes.",
)
@click.option("--no-all-reduce", is_flag=True, help="Leave the all-reduce out of the burn-in.")
@click.option("--reset-history", is_flag=True, help="Forget these nodes' earlier burn-ins.")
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
    envs: tuple[str, ...],
    every_node: bool,
    health_only: bool,
    seconds: int | None,
    no_all_reduce: bool,
    reset_history: bool,
    wait: int | None,
    **reports: Any,
) -> None:
    """Check the health of every GPU, and run a computation in each env on each class."""
    for option, value in {"--every-node": every_node, "--env": envs, "--burn-in": seconds}.items():
        if value and health_only:
            raise click.UsageError(f"{option} is about the computation, which --health-only omits")
    if not seconds and (no_all_reduce or reset_history):
        raise click.UsageError("--no-all-reduce and --reset-history go with --burn-in SECONDS")
    _check_envs(site, envs)
    report = Report()
    with connect(site, limit or ["compute"]) as fleet:
        if not (chosen := [node for node in fleet.nodes if node in site.class_of]):
            raise InputError(f"--limit: {', '.join(limit)} holds no compute node")
        if envs and not any(chosen_envs(site, site.class_of[node], envs) for node in chosen):
            raise InputError(f"--env: none of these nodes has {', '.join(envs)}")
        history = seconds and History(site, seconds, forget=chosen if reset_history else ())
        states, unreached = fleet.probe(lambda _: HEALTH, chosen, "Reading nodes")
        available = {*site.login_nodes, *states}
        topology = Topology(site, available.__contains__, set(chosen).__contains__)
        verification = Verification(topology, states, fleet.slurm_nodes(), every_node, envs)
        report.add(*(Unchecked((node,), "node", why.reason) for node, why in unreached.items()))
        for node in states:
            outcomes = list(verification.health(node))
            report.add(*outcomes)
            if health_only and not outcomes:
                actual = "no GPU was found, so there is no health to check"
                report.add(Finding((node,), "gpus", "info", "", actual, ""))
        if not health_only:
            report.add(*verification.not_run(), *verification.compute(fleet.node, wait))
        if seconds and history:
            report.add(
                *burn_in(verification, fleet.node, wait, history, seconds, not no_all_reduce)
            )
    observer = RecordedNode("", states).observe
    targets = {name: class_target(spec, observer) for name, spec in site.compute.items()}
    raise SystemExit(emit(site, report, **reports, targets=targets))


def _check_envs(site: Site, envs: tuple[str, ...]) -> None:
    for name, at, version in (env.partition("@") for env in envs):
        if name not in site.envs:
            raise InputError(f'--env: the site has no env "{name}".{did_you_mean(name, site.envs)}')
        if at and not re.fullmatch("next|[0-9]+", version):
            raise InputError(f'--env: after @ comes next, or a number, not "{version}"')
