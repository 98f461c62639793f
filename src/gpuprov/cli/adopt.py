"""`gpuprov env adopt`."""

import json
import re
from functools import partial

import click

from gpuprov.cli.arguments import site_argument
from gpuprov.errors import InputError, did_you_mean
from gpuprov.findings import printable
from gpuprov.fleet import connect
from gpuprov.site import Site
from gpuprov.workflows.adoption import adopt, new_env, read_installed
from gpuprov.workflows.observing import node_observer


@click.command("adopt")
@site_argument
@click.argument("name")
@click.argument("prefix")
@click.option("--node", help="A node that sees PREFIX. By default, the login node.")
def command(site: Site, name: str, prefix: str, node: str | None) -> None:
    """Write NAME.yml and its locks from the conda env or venv in the cluster's folder PREFIX.

    The original is only read. Exits 1 if the new env would differ from it.
    """
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII):
        raise InputError(f"{name!r} cannot name an env. Use letters, digits and . _ -")
    if not prefix.startswith("/"):
        raise InputError(f"{prefix!r} is not an absolute path. `conda env list` shows envs' paths.")
    if node and node not in site.nodes:
        raise InputError(f"--node: the site has no node {node}.{did_you_mean(node, site.nodes)}")
    env = new_env(site, name)
    with connect(site) as fleet:
        installed = read_installed(fleet.node(node or site.nodes[0]), prefix)
    done = adopt(site, name, installed, node_observer(site), partial(click.echo, err=True))
    click.echo(f"Wrote {env.file}")
    for path, lock in done.locks.items():
        click.echo(f"Wrote {path}, with {len(lock.versions())} packages")
    for difference in done.differences:
        click.echo(printable(difference), err=True)
    keys = {"file": env.file.name, "links": done.env.links, "only": done.env.only}
    entry = ", ".join(f"{key}: {json.dumps(value)}" for key, value in keys.items() if value)
    click.echo(f"Add this under `envs` in {site.path}, then run `gpuprov lock` for its verdicts:")
    click.echo(f"  {name}: {{{entry}}}")
    raise SystemExit(int(bool(done.differences)))
