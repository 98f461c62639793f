"""Arguments that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from gpuprov.site import Site, load_site
from gpuprov.site.locate import site_file


def _load(_context: click.Context, _parameter: click.Parameter, path: Path) -> Site:
    return load_site(site_file(path))


site_argument = click.argument("site", type=click.Path(path_type=Path), callback=_load)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON alone.")

_Command = TypeVar("_Command", bound=Callable[..., Any])
_PROJECT_OPTIONS = (
    click.option("--python", metavar="VERSION", help="By default, the newest with wheels."),
    click.option("--extra", "extras", multiple=True, metavar="NAME", help="Add this extra."),
    click.option(
        "--group", "groups", multiple=True, metavar="NAME", help="In place of the default groups."
    ),
    click.option("--environment", metavar="NAME", help="One of a pixi workspace's."),
    click.option("--platform", metavar="NAME", help="One of a pixi workspace's."),
    click.option("--no-install-project", is_flag=True, help="Only the project's dependencies."),
)


def project_options(command: _Command) -> _Command:
    """They stand for an env's keys, where no site file has those."""
    for option in reversed(_PROJECT_OPTIONS):
        command = option(command)
    return command


def env_keys(options: dict[str, Any]) -> dict[str, Any]:
    """Those that were given."""
    keys = {key: value for key, value in options.items() if value not in (None, (), False)}
    if keys.pop("no_install_project", False):
        keys["install_project"] = False
    return keys
