"""`gpuprov rollout`: bring a live cluster to its declared drivers."""

import select
import sys
from contextlib import nullcontext

import click

from gpuprov.cli.arguments import site_argument
from gpuprov.errors import InputError
from gpuprov.findings import Report, printable
from gpuprov.fleet import connect
from gpuprov.report.board import board
from gpuprov.report.terminal import problems
from gpuprov.resources.gpus.diagnosis import errors_among
from gpuprov.site import Site
from gpuprov.site.nodes import by_value, fold
from gpuprov.workflows.maintenance.rollout import Rollout

_INTERRUPTED = "Interrupted. Drained nodes stay drained. Run the same command to go on."


@click.command("rollout")
@site_argument
@click.option("--limit", multiple=True, metavar="NODES", help="Groups, classes or node ranges.")
@click.option(
    "--batch",
    type=click.IntRange(min=1),
    default=1,
    show_default=True,
    metavar="N",
    help="How many nodes may be out of service at once.",
)
@click.option("--dry", is_flag=True, help="Show the changes and the waves, and change nothing.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask before starting.")
def command(site: Site, limit: tuple[str, ...], batch: int, dry: bool, yes: bool) -> None:
    """Install each class's declared driver, in waves, and kill no job.

    Each node is drained, changed, rebooted and tested before it is resumed. The first failure
    stops the rollout. After an interruption, the same command goes on.
    """
    if not (dry or yes or sys.stdin.isatty()):
        raise InputError("there is no terminal to ask on. Add -y, or --dry to see the plan.")
    with connect(site, limit) as fleet:
        if not (nodes := [node for node in fleet.nodes if node in site.with_install]):
            raise InputError(f'{site.path}: none of these nodes is in a class with "install".')
        rollout = Rollout(fleet, nodes, batch)
        try:
            with nullcontext() if dry else rollout.locked(click.echo):
                status = _roll_out(rollout, dry, yes)
        except KeyboardInterrupt:
            click.echo(_INTERRUPTED, err=True)
            status = 130
    raise SystemExit(status)


def _roll_out(rollout: Rollout, dry: bool, yes: bool) -> int:
    survey = rollout.look()
    _print(survey.report)
    if errors_among(survey.report.findings):
        click.echo("The rollout is refused. No node has been drained.")
        return 1
    _print_plan(rollout)
    unseen = 3 if any(each.check == "node" for each in survey.report.unchecked) else 0
    if dry:
        return unseen
    if survey.nodes and not yes:
        _confirm()
    with board(survey.nodes) as show:
        report = rollout.run(show)
    _print(report)
    if rollout.left:
        done = f" Done: {fold(rollout.done)}." if rollout.done else ""
        click.echo(f"The rollout has stopped.{done} Not done: {fold(rollout.left)}.")
        return 1
    click.echo(f"Done: {fold(rollout.done)}." if rollout.done else "There is nothing to change.")
    return unseen


def _confirm() -> None:
    """Not click.confirm, which would stop the lock's heartbeat while it waits."""
    click.echo("Start? [y/N]: ", nl=False)
    select.select([sys.stdin], [], [])
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise click.Abort


def _print_plan(rollout: Rollout) -> None:
    for actions, nodes in by_value((n, rollout.survey.actions(n)) for n in rollout.left).items():
        click.secho(fold(nodes), bold=True)
        click.echo("\n".join(f"  {printable(action)}" for action in actions))
    for number, wave in enumerate(rollout.waves(), 1):
        click.echo(f"Wave {number}: {fold(wave)}")


def _print(report: Report) -> None:
    if text := problems(report):
        click.echo(text)
