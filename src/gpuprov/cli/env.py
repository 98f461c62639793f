"""`gpuprov env`: generations."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import click

from gpuprov.cli.arguments import json_option, site_argument
from gpuprov.envs.lock import differences, lock_path, parse_lock, read_lock
from gpuprov.envs.locking import staleness
from gpuprov.errors import GpuprovError, InputError
from gpuprov.fleet import Fleet, connect
from gpuprov.site import Site
from gpuprov.workflows.generations.published import Published, published_envs, survey_usage

_SECONDS_PER_DAY = 86400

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
    with _selected(site, env) as (_, envs):
        rows = [(published, g) for published in envs for g in published.generations]
    if as_json:
        keys = ("number", "current", "held", "built", "retired", "by", "node", "job", "modules")
        entries = [
            {"env": p.label, "seen_from": p.node, **{k: g[k] for k in keys}} for p, g in rows
        ]
        click.echo(json.dumps({"schema": 1, "generations": entries}, indent=2))
        return
    width = max((len(published.title) for published, _ in rows), default=0)
    for published, g in rows:
        state = "held" if g["held"] else "current" if g["current"] else ""
        built = f"{datetime.fromtimestamp(g['built']):%Y-%m-%d %H:%M} by {g['by']} on {g['node']}"
        click.echo(f"{published.title:{width}} {g['number']:4}  {state:7}  {built}")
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
    with _selected(site, env) as (_, envs):
        for published in envs:
            click.echo("\n".join(_diff(site, published, old, new, to_lock)))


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
    with _selected(site, env) as (_, envs):
        for published in envs:
            try:
                if release:
                    outcome = "released" if published.change("release") else "was not held"
                else:
                    outcome = f"held at generation {published.change('rollback', number=number)}"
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
    status = 0
    with _selected(site, env) as (fleet, envs):
        usage = survey_usage(fleet, envs)
        if days:
            usage.blind_spots.clear()
        for published in envs:
            for generation in published.generations:
                reason = usage.reason_to_keep(published.label, generation)
                if (
                    not reason
                    and days
                    and generation["retired"] > time.time() - days * _SECONDS_PER_DAY
                ):
                    reason = f"it was replaced less than {days:g} days ago"
                status = status or (3 if reason in usage.blind_spots else 0)
                try:
                    outcome = _collect(published, generation["number"], reason, dry)
                except GpuprovError as error:
                    outcome, status = f"not removed: {error}", 1
                click.echo(f"{published.title} {generation['number']}: {outcome}")
        for agent in [] if dry else {p.node: p.agent for p in envs}.values():
            if swept := agent.call("sweep", lock="cache"):
                click.echo(f"Dropped {swept} cached files and packages that no generation needs.")
    raise SystemExit(status)


def _collect(published: Published, number: int, reason_to_keep: str | None, dry: bool) -> str:
    if reason_to_keep:
        return f"kept, as {reason_to_keep}"
    if not dry:
        published.change("remove", number=number)
    return "would be removed" if dry else "removed"


def _diff(
    site: Site, published: Published, old: int | None, new: int | None, to_lock: bool
) -> Iterator[str]:
    def marked(role: str) -> Any:
        return max((g["number"] for g in published.generations if g[role]), default=None)

    old, new = old or marked("current" if to_lock else "previous"), new or marked("current")
    if old is None:
        yield f"{published.title}: no earlier generation"
        return
    before = parse_lock(published.ask("lock", number=old), published.title)
    modules = {g["number"]: " ".join(g["modules"]) for g in published.generations}
    if to_lock:
        after = read_lock(lock_path(site, *published.label.rsplit("_", 1)))
        if after is None:
            raise InputError(f"{published.label} has no lock. Run `gpuprov lock`.")
    else:
        after = parse_lock(published.ask("lock", number=new), published.title)
    changes = list(differences(before, after))
    if not to_lock and modules[old] != modules[new]:
        changes.append(f"~ modules {modules[old]} -> {modules[new]}")
    yield f"{published.title}: {old} -> {'its lock' if to_lock else new}"
    yield from (f"  {line}" for line in changes or ["the same packages"])
    if to_lock and (cause := staleness(site, *published.label.rsplit("_", 1))):
        yield f"  {cause} The next deploy would lock anew."


@contextmanager
def _selected(site: Site, env: str | None) -> Iterator[tuple[Fleet, list[Published]]]:
    with connect(site) as fleet:
        yield fleet, published_envs(fleet, env)
