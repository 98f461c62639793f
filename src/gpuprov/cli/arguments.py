"""Arguments that several commands share."""

from pathlib import Path

import click

from gpuprov.site import Site, load_site
from gpuprov.site.locate import site_file


def _load(_context: click.Context, _parameter: click.Parameter, path: Path) -> Site:
    return load_site(site_file(path))


site_argument = click.argument("site", type=click.Path(path_type=Path), callback=_load)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON alone.")
