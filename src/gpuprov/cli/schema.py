import json

import click

from gpuprov.site.schema import site_schema


@click.command("schema")
def command() -> None:
    """Print the site file's JSON Schema, for editors."""
    click.echo(json.dumps(site_schema(), indent=2))
