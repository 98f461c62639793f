"""`gpuprov lab`: the rehearsal cluster."""

import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import click

from gpuprov.cli.arguments import site_argument
from gpuprov.errors import InputError
from gpuprov.lab import Lab, kernel
from gpuprov.lab.faults import KINDS
from gpuprov.site import Site

_STAND_INS = "Lab: sshd, Slurm and the module system are real; the GPUs are stand-ins."

_dir_option = click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="The lab's folder.  [default: .lab/NAME]",
)
_fresh_option = click.option("--fresh", is_flag=True, help="Start again, from empty disks.")


@click.group("lab")
def command() -> None:
    """Rehearse a site on this machine, with real sshd, Slurm and modules, and stand-in GPUs."""


@command.command()
@site_argument
@_dir_option
@_fresh_option
def up(site: Site, folder: Path | None, fresh: bool) -> None:
    """Start the lab, and leave it running."""
    lab = Lab(site, folder, _say)
    started = lab.up(fresh=fresh)
    _say(_STAND_INS)
    click.echo(f"{site.name} is {'up' if started else 'already up'} in {lab.folder.path}")


@command.command()
@site_argument
@_dir_option
def down(site: Site, folder: Path | None) -> None:
    """End all the lab's processes. Its disks are kept."""
    Lab(site, folder).down()


@command.command()
@site_argument
@click.argument("cmd", nargs=-1, required=True)
@_dir_option
@_fresh_option
def run(site: Site, cmd: tuple[str, ...], folder: Path | None, fresh: bool) -> None:
    """Run CMD here, with the site's node names leading to the lab.

    A lab that had to be started is stopped afterwards. The exit status is CMD's.
    """
    lab = Lab(site, folder, _say)
    with lab.borrowed(fresh=fresh):
        _say(_STAND_INS)
        status = _call(cmd, lab.environment())
    sys.exit(status)


@command.command()
@site_argument
@click.argument("node")
@click.argument("cmd", nargs=-1)
@click.option("--user", help="Log in as this user.  [default: the first admin]")
@_dir_option
def ssh(site: Site, node: str, cmd: tuple[str, ...], user: str | None, folder: Path | None) -> None:
    """Run CMD, or a shell, on a node. A CMD of one word is a line of shell."""
    lab = Lab(site, folder, _say)
    with lab.borrowed() as running:
        line = [shlex.join(cmd)] if len(cmd) > 1 else cmd
        status = _call([*running.ssh_command(node, user), "--", *line], lab.environment())
    sys.exit(status)


@command.command(epilog=f"Kinds: {', '.join(KINDS)}.")
@site_argument
@click.argument("nodes", required=False)
@click.argument("faults", nargs=-1, metavar="[KIND[=VALUE]]...")
@click.option("--clear", is_flag=True, help="Clear the faults of NODES, or of all nodes.")
@_dir_option
def fault(
    site: Site, nodes: str | None, faults: tuple[str, ...], clear: bool, folder: Path | None
) -> None:
    """Plant faults in nodes of a running lab."""
    if not (clear or faults):
        raise click.UsageError("Name the nodes and a kind of fault, or give --clear.")
    lab = Lab(site, folder).running()
    if clear:
        lab.clear_faults(nodes)
    for text in faults:
        kind, equals, value = text.partition("=")
        lab.fault(nodes or "", kind, value if equals else None)
        if kind in kernel.KINDS:
            _say(f"{kind} is a stand-in: a library that new, dynamically linked programs preload")


def _say(message: str) -> None:
    click.echo(message, err=True)


def _call(words: Sequence[str], environment: dict[str, str]) -> int:
    """Run a command to its end, so that the lab outlives whatever it does about a signal."""
    try:
        process = subprocess.Popen(words, env=environment)
    except OSError as error:
        raise InputError(f"{words[0]}: {error.strerror}") from None
    handlers = {
        signal.SIGINT: signal.signal(signal.SIGINT, signal.SIG_IGN),  # A terminal tells both.
        signal.SIGTERM: signal.signal(signal.SIGTERM, lambda *_: process.terminate()),
    }
    status = process.wait()
    for number, handler in handlers.items():
        signal.signal(number, handler)
    return status if status >= 0 else 128 - status
