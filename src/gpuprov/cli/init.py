import re
from collections.abc import Iterator
from pathlib import Path

import click
from pydantic import TypeAdapter, ValidationError

import gpuprov
from gpuprov.errors import InputError, did_you_mean
from gpuprov.site.values import Name

_PACKAGE = Path(gpuprov.__file__).parent
# A wheel carries the checkout's own folders.
_STARTER = _PACKAGE / "starter" if (_PACKAGE / "starter").is_dir() else _PACKAGE.parents[1]
_IGNORED = "__pycache__/\n.cache/\n/.demo/\n/.lab/\npyinfra-debug.log\n"


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--name", help="Write one site of this name, for you to edit.")
@click.option("--from", "example", metavar="SITE", help="Copy this example site, such as embl.")
def command(folder: Path, name: str | None, example: str | None) -> None:
    """Create a project folder with deploys and a site. No file is overwritten.

    With --name, the site is a renamed copy of the --from example, or of a minimal Slurm cluster.
    Without it, the folder gets the site `local`, which is this machine, and any --from example.
    """
    examples = sorted(path.stem for path in (_STARTER / "inventories").glob("*.py"))
    if example and example not in examples:
        hint = did_you_mean(example, examples) or f" There are: {', '.join(examples)}."
        raise InputError(f'--from: there is no example site "{example}".{hint}')
    if name is None:
        sites = {site: site for site in ("local", example or "local")}
    else:
        sites = {example or "minimal": _valid_name(name)}
    files = dict(_copies("deploys", folder / "deploys")) | dict(_copies("facts", folder / "facts"))
    for old, new in sites.items():
        files |= _site_files(old, folder / "inventories" / new)
    if taken := [path for path in files if path.exists()]:
        raise InputError(f"{taken[0]} exists, so nothing was written. Choose another folder.")
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    if not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text(_IGNORED)
    click.echo(f"Wrote {folder}. Run the following from that folder.")
    for old, new in sites.items():
        deploy = f"pyinfra inventories/{new}.py deploys/gpu_env.py"
        if old == "local":
            click.echo(f"To provision this machine, under .demo:\n  {deploy}")
        else:
            click.echo(f"Edit inventories/{new}/site.yaml. To try it on a simulated cluster:")
            click.echo(f"  gpuprov lab run inventories/{new}.py -- {deploy}")


def _valid_name(name: str) -> str:
    try:
        return TypeAdapter(Name).validate_python(name)
    except ValidationError:
        rule = "Start with a letter or digit, and use only those and . _ -"
        raise InputError(f"--name: {name!r} cannot name a site. {rule}") from None


def _site_files(example: str, site: Path) -> dict[Path, bytes]:
    """An example's folder and inventory, renamed for the folder `site`."""
    files, name = dict(_copies(f"inventories/{example}", site)), site.name.encode()
    site_file = site / "site.yaml"
    files[site_file] = re.sub(rb"(?m)^name: .*", b'name: "%s"' % name, files[site_file])
    inventory = (_STARTER / f"inventories/{example}.py").read_bytes()
    renamed = inventory.replace(f'"{example}"'.encode(), b'"%s"' % name)
    return files | {site.with_name(f"{site.name}.py"): renamed}


def _copies(source: str, target: Path) -> Iterator[tuple[Path, bytes]]:
    for path in sorted((_STARTER / source).rglob("*")):
        file = path.relative_to(_STARTER / source)
        if path.is_file() and not {".cache", "locks", "__pycache__"} & set(file.parts):
            yield target / file, path.read_bytes()
