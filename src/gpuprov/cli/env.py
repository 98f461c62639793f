"""`gpuprov env`: generations."""

import json
from datetime import datetime

import click

from gpuprov.cli.arguments import json_option, site_argument
from gpuprov.errors import GpuprovError, InputError
from gpuprov.fleet import connect
from gpuprov.node.agent.generations import Generations
from gpuprov.site import Site
from gpuprov.workflows.generations.diff import diff_lines
from gpuprov.workflows.generations.gc import collect_garbage
from gpuprov.workflows.generations.published import published_envs, survey_usage

_env_argument = click.argument("env", required=False)


@click.group("env")
def command() -> None:
    """List, compare, roll back and remove generations.

    ENV is NAME for every architecture, or NAME_ARCH for one.
    """


@command.command("list")
@site_argument
@_env_argument
@json_option
def list_generations(site: Site, env: str | None, as_json: bool) -> None:
    """Show each env's generations."""
    with connect(site) as fleet:
        rows = [(p, g) for p in published_envs(fleet, env) for g in p.generations]
    if as_json:
        keys = ("number", "current", "held", "built", "retired", "by", "node", "job", "modules")
        entries = [
            {"env": p.label, "seen_from": p.node, **{k: vars(g)[k] for k in keys}} for p, g in rows
        ]
        click.echo(json.dumps({"schema": 1, "generations": entries}, indent=2))
        return
    width = max((len(published.title) for published, _ in rows), default=0)
    for published, g in rows:
        state = "held" if g.held else "current" if g.current else ""
        built = f"{datetime.fromtimestamp(g.built):%Y-%m-%d %H:%M} by {g.by} on {g.node}"
        click.echo(f"{published.title:{width}} {g.number:4}  {state:7}  {built}")
    if not rows:
        click.echo("No env is built.")


@command.command()
@site_argument
@_env_argument
@click.option("--from", "old", type=int, help="A generation. By default, the previous one.")
@click.option("--to", "new", type=int, help="A generation. By default, the current one.")
@click.option("--lock", "to_lock", is_flag=True, help="Show what the next deploy would change.")
def diff(site: Site, env: str | None, old: int | None, new: int | None, to_lock: bool) -> None:
    """Show how two generations differ."""
    with connect(site) as fleet:
        for published in published_envs(fleet, env):
            click.echo("\n".join(diff_lines(site, published, old, new, to_lock)))


@command.command()
@site_argument
@click.argument("env")
@click.option("--to", "number", type=click.IntRange(1), help="By default, the one before.")
@click.option("--release", is_flag=True, help="End the hold, so that the next deploy builds anew.")
def rollback(site: Site, env: str, number: int | None, release: bool) -> None:
    """Publish an earlier generation, and hold it until the env changes."""
    if release and number:
        raise InputError("--release and --to do not go together")
    failed = False
    with connect(site) as fleet:
        for published in published_envs(fleet, env):
            try:
                if release:
                    outcome = "released" if published.call(Generations.release) else "was not held"
                else:
                    outcome = f"held at generation {published.call(Generations.roll_back, number)}"
                click.echo(f"{published.title}: {outcome}")
            except GpuprovError as error:
                click.echo(error, err=True)
                failed = True
    raise SystemExit(int(failed))


@command.command()
@site_argument
@_env_argument
@click.option("--dry", is_flag=True, help="Only say what would go.")
@click.option(
    "--older-than",
    "days",
    type=click.FloatRange(0),
    metavar="DAYS",
    help="Only those replaced this long ago, taking no job to last longer where that is hidden.",
)
def gc(site: Site, env: str | None, dry: bool, days: float | None) -> None:
    """Remove the generations that no job can be using."""
    with connect(site) as fleet:
        envs = published_envs(fleet, env)
        status = collect_garbage(envs, survey_usage(fleet, envs), days or 0, dry, click.echo)
    raise SystemExit(status)
