"""`gpuprov lock`."""

from collections.abc import Iterator, Sequence
from functools import cache

import click

from gpuprov.cli.arguments import site_argument
from gpuprov.envs.lock import differences, lock_path, read_lock
from gpuprov.envs.locking import make_lock, request_for, settled_lock
from gpuprov.envs.targets import Observer
from gpuprov.errors import GpuprovError, InputError, did_you_mean
from gpuprov.fleet import connect
from gpuprov.hardware.target import Target
from gpuprov.probe.state import HARDWARE, NodeState
from gpuprov.site import Site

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
def command(site: Site, update: tuple[str, ...], names: tuple[str, ...]) -> None:
    """Solve and pin the envs. Nodes are asked only for hardware that is not declared."""
    for name in set(names) - site.envs.keys():
        raise InputError(f'{site.path} has no env "{name}".{did_you_mean(name, site.envs)}')
    wanted = [
        (n, arch) for arch in site.archs for n in site.envs_on(arch) if n in (names or site.envs)
    ]
    _check_package_names(site, wanted, set(update) - {_EVERYTHING})
    observer, status = _node_observer(site), 0
    for name, arch in wanted:
        try:
            click.echo("\n".join(_lock(site, name, arch, observer, update)))
        except GpuprovError as error:
            click.echo(error, err=True)
            status = max(status, error.exit_status)
    raise SystemExit(status)


def _lock(
    site: Site, name: str, arch: str, observer: Observer, update: Sequence[str]
) -> Iterator[str]:
    request = request_for(site, name, arch, observer)
    before = read_lock(lock_path(site, name, arch))
    after = make_lock(request, update, _EVERYTHING in update) if update else settled_lock(request)
    if before is None:
        yield f"{request.label}: locked {len(after.versions())} packages"
    else:
        changes = [f"  {line}" for line in differences(before, after)]
        yield f"{request.label}: {'changed' if changes else 'unchanged'}"
        yield from changes


def _check_package_names(site: Site, envs: list[tuple[str, str]], packages: set[str]) -> None:
    locks = [read_lock(lock_path(site, name, arch)) for name, arch in envs]
    known = {name.split()[0] for lock in locks if lock for name in lock.versions()}
    for package in packages - known:
        raise InputError(f'no lock holds "{package}".{did_you_mean(package, known)}')


def _node_observer(site: Site) -> Observer:
    @cache
    def hardware() -> dict[str, Target]:
        with connect(site, ["compute"]) as fleet:
            answers = fleet.probe(lambda _node: HARDWARE)
        return {
            n: NodeState(answer).target for n, answer in answers.items() if isinstance(answer, dict)
        }

    return lambda nodes: [hardware()[node] for node in nodes if node in hardware()]
