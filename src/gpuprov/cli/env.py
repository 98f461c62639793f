"""`gpuprov env`: generations."""

import json
import math
import re
from collections.abc import Callable, Sequence
from datetime import datetime

import click

from gpuprov.cli import adopt
from gpuprov.cli.arguments import json_option, site_argument
from gpuprov.errors import GpuprovError, InputError
from gpuprov.fleet import connect
from gpuprov.node.agent.generations import Generations
from gpuprov.site import Site
from gpuprov.workflows.generations.diff import diff_lines
from gpuprov.workflows.generations.gc import Collector
from gpuprov.workflows.generations.published import (
    Published,
    listed,
    published_envs,
    survey_usage,
)
from gpuprov.workflows.generations.retention import GRACE_DAYS
from gpuprov.workflows.generations.retiring import begin_removal


def _a_number(
    _context: click.Context, _option: click.Parameter, days: float | None
) -> float | None:
    if days is not None and math.isnan(days):
        raise click.BadParameter("it must be a number")
    return days


_env_argument = click.argument("env", required=False)
_dry_option = click.option("--dry", is_flag=True, help="Only say what would go.")
_grace_option = click.option(
    "--older-than",
    "days",
    type=click.FloatRange(0),
    callback=_a_number,
    metavar="DAYS",
    help=f"Only what has been neither used nor replaced for this long (default {GRACE_DAYS}). "
    "Above 0, no job that cannot be seen is taken to last longer.",
)
_JSON_KEYS = (
    *("number", "current", "candidate", "held", "protected"),
    *("built", "retired", "by", "node", "job", "modules"),
)


@click.group("env")
def command() -> None:
    """List, compare, promote, roll back, protect and remove generations, or adopt an env.

    ENV is NAME for every architecture, or NAME_ARCH for one.
    """


command.add_command(adopt.command)


@command.command("list")
@site_argument
@_env_argument
@json_option
def list_generations(site: Site, env: str | None, as_json: bool) -> None:
    """Show each env's generations."""
    with connect(site) as fleet:
        rows = [(p, g) for p in published_envs(fleet, env) for g in p.generations]
    if as_json:
        entries = [
            {"env": p.label, "seen_from": p.node, **{key: vars(g)[key] for key in _JSON_KEYS}}
            | {"last_used": g.leases[0].renewed if g.leases else None}
            for p, g in rows
        ]
        click.echo(json.dumps({"schema": 1, "generations": entries}, indent=2))
        return
    width = max((len(published.title) for published, _ in rows), default=0)
    for published, g in rows:
        state = "held" if g.held else "current" if g.current else "next" if g.candidate else ""
        notes = [f"{_date(g.built)} by {g.by} on {g.node}"]
        notes += [f"used {_date(last.renewed)} by {last.user}" for last in (g.leases or [])[:1]]
        notes += ["protected"] if g.protected else []
        click.echo(f"{published.title:{width}} {g.number:4}  {state:7}  {', '.join(notes)}")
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

    def roll_back(published: Published) -> str:
        if release:
            return "released" if published.call(Generations.release) else "was not held"
        return f"held at generation {published.call(Generations.roll_back, number)}"

    with connect(site) as fleet:
        _for_each(listed(published_envs(fleet, env)), roll_back)


@command.command()
@site_argument
@click.argument("env")
def promote(site: Site, env: str) -> None:
    """Publish the candidate, which users have tried as NAME@next."""

    def publish(published: Published) -> str:
        number = published.call(Generations.promote)
        return f"published generation {number}" if number else "has no candidate"

    with connect(site) as fleet:
        envs = listed(published_envs(fleet, env))
        if not any(g.candidate for published in envs for g in published.generations):
            raise GpuprovError(
                f"{env} has no candidate. Set `publish: manual`, and deploy a change."
            )
        _for_each(envs, publish)


@command.command()
@site_argument
@click.argument("generation", metavar="ENV@NUMBER")
@click.option("--release", is_flag=True, help="Let gc remove it again.")
def protect(site: Site, generation: str, release: bool) -> None:
    """Keep a generation from gc, so that users can pin it as NAME@NUMBER."""
    env, _, number = generation.partition("@")
    if not (env and re.fullmatch("[0-9]{1,9}", number)):
        raise InputError(f'"{generation}" names no generation. Write it as, for example, {env}@3.')

    def mark(published: Published) -> str:
        published.call(Generations.protect, int(number), not release)
        return f"generation {number} is {'no longer ' if release else ''}protected"

    with connect(site) as fleet:
        envs = published_envs(fleet, env)
        # It may also be protected under the earlier name of an architecture.
        marked = [
            e for e in envs if any(g.protected and g.number == int(number) for g in e.generations)
        ]
        _for_each(marked if release and marked else listed(envs), mark)


@command.command()
@site_argument
@_env_argument
@_dry_option
@_grace_option
def gc(site: Site, env: str | None, dry: bool, days: float | None) -> None:
    """Remove the generations that nothing can be using."""
    with connect(site) as fleet:
        envs = published_envs(fleet, env)
        status = Collector(survey_usage(fleet, envs), days, dry, click.echo).collect(envs)
    raise SystemExit(status)


@command.command()
@site_argument
@click.argument("env")
@_dry_option
@_grace_option
def remove(site: Site, env: str, dry: bool, days: float | None) -> None:
    """Retire an env, or an architecture, that the site file no longer lists.

    What may still be in use stays until a later gc.
    """
    with connect(site) as fleet:
        envs = begin_removal(published_envs(fleet, env), dry)
        status = Collector(survey_usage(fleet, envs), days, dry, click.echo).collect(envs)
    raise SystemExit(status)


def _for_each(envs: Sequence[Published], change: Callable[[Published], str]) -> None:
    """One that fails stops no other."""
    failed = False
    for published in envs:
        try:
            click.echo(f"{published.title}: {change(published)}")
        except GpuprovError as error:
            click.echo(error, err=True)
            failed = True
    raise SystemExit(int(failed))


def _date(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M}"
