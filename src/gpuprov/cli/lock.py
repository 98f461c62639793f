from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from gpuprov.cli.arguments import site_argument
from gpuprov.envs.examination import read_examination
from gpuprov.envs.lock import Lock, differences, lock_path, read_lock, write_lock
from gpuprov.envs.locking import request_for, staleness
from gpuprov.envs.root_locks import RootRequest, root_requests
from gpuprov.envs.targets import Observer
from gpuprov.errors import GpuprovError, InputError, did_you_mean
from gpuprov.site import Site
from gpuprov.site.nodes import by_value
from gpuprov.solving import Examiner, choose
from gpuprov.workflows.observing import node_observer

_EVERYTHING = "*"


@click.command("lock")
@site_argument
@click.option(
    "--update",
    multiple=True,
    is_flag=False,
    flag_value=_EVERYTHING,
    metavar="[PACKAGE]",
    help="Move this package, or every package, to its newest version. May be repeated.",
)
@click.option("--env", "names", multiple=True, metavar="NAME", help="Lock only this env.")
@click.option(
    "--read/--no-read",
    default=True,
    help='Download the packages and read their binaries. Without that, no env "works".',
)
@click.option("--check", is_flag=True, help="Change nothing. Exit 1 if a lock is missing or stale.")
def command(
    site: Site, update: tuple[str, ...], names: tuple[str, ...], read: bool, check: bool
) -> None:
    """Pin the newest packages that will run on each architecture.

    Without --env, the base conda and the build tools are pinned too. Nodes are asked only for
    hardware that is not declared.
    """
    if check and update:
        raise InputError("--check and --update do not go together")
    for name in set(names) - site.envs.keys():
        raise InputError(f'{site.path} has no env "{name}".{did_you_mean(name, site.envs)}')
    envs = [(name, arch) for arch in site.archs for name in site.envs_on(arch)]
    wanted = [(name, arch) for name, arch in envs if not names or name in names]

    def under_root() -> list[RootRequest]:
        """Asked last, since the envs' locks hold the hardware that is not declared."""
        locks = (read_lock(lock_path(site, name, arch)) for name, arch in envs)
        return [] if names else list(root_requests(site, (each.target for each in locks if each)))

    if check:
        statuses = [_check(site, name, arch) for name, arch in wanted]
        raise SystemExit(max([*statuses, *map(_check_root, under_root())], default=0))
    if packages := set(update) - {_EVERYTHING}:
        paths = [lock_path(site, name, arch) for name, arch in wanted]
        _check_package_names([*paths, *(each.lock_path for each in under_root())], packages)
    observer, status = node_observer(site), 0
    for name, arch in wanted:
        try:
            status = max(status, _lock(site, name, arch, observer, update, read))
        except GpuprovError as error:
            click.echo(error, err=True)
            status = max(status, error.exit_status)
    raise SystemExit(max([status, *(_lock_root(each, update) for each in under_root())]))


def _check(site: Site, name: str, arch: str) -> int:
    path = lock_path(site, name, arch)
    lock = read_lock(path)
    if problem := staleness(site, name, arch) if lock else f"{path} is missing.":
        click.echo(f"{name}_{arch}: {problem} Run `gpuprov lock`.")
        return 1
    is_read = lock and read_examination(request_for(site, name, arch), lock)
    click.echo(f"{name}_{arch}: up to date{'' if is_read else ', but its binaries are unread'}")
    return 0


def _lock(
    site: Site, name: str, arch: str, observer: Observer, update: Sequence[str], read: bool
) -> int:
    request = request_for(site, name, arch, observer)
    before = read_lock(request.lock_path)
    examiner = Examiner(request, partial(click.echo, err=True)) if read else None
    choice = choose(request, observer, examiner, update, _EVERYTHING in update)
    _summarize(request.label, before, choice.lock, *choice.held_back, *request.spec.notes)
    for result, classes in by_value(choice.results.items()).items():
        if result.verdict != "works":
            click.echo(f"{name} on {', '.join(classes)}: {result}", err=True)
    return int(any(result.verdict == "fails" for result in choice.results.values()))


def _check_root(request: RootRequest) -> int:
    """A missing lock is no failure, since sites that were locked by earlier releases have none."""
    if not (lock := read_lock(request.lock_path)):
        click.echo(f"{request.label}: not locked, so new roots may differ. Run `gpuprov lock`.")
    elif request.is_for(lock):
        click.echo(f"{request.label}: up to date")
    else:
        click.echo(f"{request.label}: {request.lock_path} is stale. Run `gpuprov lock`.")
        return 1
    return 0


def _lock_root(request: RootRequest, update: Sequence[str]) -> int:
    """It fails only where it was asked to update, or where --check would."""
    before = read_lock(request.lock_path)
    earlier = None if _EVERYTHING in update else before
    moves = bool(before) and not (earlier and earlier.versions().keys().isdisjoint(update))
    try:
        lock = (None if moves else request.valid_lock()) or request.solve(earlier, update)
        if lock != before:
            write_lock(request.lock_path, lock)
    except GpuprovError as error:
        click.echo(f"{request.label} was not locked: {error}", err=True)
        return error.exit_status if before and (moves or not request.is_for(before)) else 0
    is_moved = before and request.is_for(before) and before.conda != lock.conda
    notes = ["This is for new roots. What is installed is left as it is."] if is_moved else []
    _summarize(request.label, before, lock, *notes)
    return 0


def _summarize(label: str, before: Lock | None, lock: Lock, *notes: str) -> None:
    changes = list(differences(before, lock)) if before else []
    summary = "changed" if changes else "unchanged"
    click.echo(f"{label}: {summary if before else f'locked {len(lock.versions())} packages'}")
    for line in (*changes, *notes):
        click.echo(f"  {line}")


def _check_package_names(paths: Sequence[Path], packages: set[str]) -> None:
    known = {name.split()[0] for lock in map(read_lock, paths) if lock for name in lock.versions()}
    for package in packages - known:
        raise InputError(f'no lock holds "{package}".{did_you_mean(package, known)}')
