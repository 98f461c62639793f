from collections.abc import Sequence
from functools import partial

import click

from gpuprov.cli.arguments import site_argument
from gpuprov.envs.examination import read_examination
from gpuprov.envs.lock import differences, lock_path, read_lock
from gpuprov.envs.locking import request_for, staleness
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

    Nodes are asked only for hardware that is not declared.
    """
    if check and update:
        raise InputError("--check and --update do not go together")
    for name in set(names) - site.envs.keys():
        raise InputError(f'{site.path} has no env "{name}".{did_you_mean(name, site.envs)}')
    envs = [(name, arch) for arch in site.archs for name in site.envs_on(arch)]
    wanted = [(name, arch) for name, arch in envs if not names or name in names]
    if check:
        raise SystemExit(max((_check(site, name, arch) for name, arch in wanted), default=0))
    _check_package_names(site, wanted, set(update) - {_EVERYTHING})
    observer, status = node_observer(site), 0
    for name, arch in wanted:
        try:
            status = max(status, _lock(site, name, arch, observer, update, read))
        except GpuprovError as error:
            click.echo(error, err=True)
            status = max(status, error.exit_status)
    raise SystemExit(status)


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
    changes = list(differences(before, choice.lock)) if before else []
    summary = "changed" if changes else "unchanged"
    if not before:
        summary = f"locked {len(choice.lock.versions())} packages"
    click.echo(f"{request.label}: {summary}")
    for line in (*changes, *choice.held_back, *request.spec.notes):
        click.echo(f"  {line}")
    for result, classes in by_value(choice.results.items()).items():
        if result.verdict != "works":
            click.echo(f"{name} on {', '.join(classes)}: {result}", err=True)
    return int(any(result.verdict == "fails" for result in choice.results.values()))


def _check_package_names(site: Site, envs: list[tuple[str, str]], packages: set[str]) -> None:
    locks = [read_lock(lock_path(site, name, arch)) for name, arch in envs]
    known = {name.split()[0] for lock in locks if lock for name in lock.versions()}
    for package in packages - known:
        raise InputError(f'no lock holds "{package}".{did_you_mean(package, known)}')
