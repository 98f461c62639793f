"""`gpuprov init`."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import click

import gpuprov
from gpuprov.errors import InputError, did_you_mean

_PACKAGE = Path(gpuprov.__file__).parent
# A wheel carries the checkout's own folders.
_STARTER = _PACKAGE / "starter" if (_PACKAGE / "starter").is_dir() else _PACKAGE.parents[1]
_IGNORED = "__pycache__/\n.cache/\n/.demo/\n/.lab/\npyinfra-debug.log\n"


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--from", "example", metavar="SITE", help="Also copy this example site, such as embl."
)
def command(folder: Path, example: str | None) -> None:
    """Write a site folder that deploys as it stands. No file is overwritten."""
    examples = sorted(path.stem for path in (_STARTER / "inventories").glob("*.py"))
    if example and example not in examples:
        hint = did_you_mean(example, examples) or f" There are: {', '.join(examples)}."
        raise InputError(f'--from: there is no example site "{example}".{hint}')
    files = list(_files({"local", example or "local"}))
    if taken := [str(folder / file) for file in files if (folder / file).exists()]:
        raise InputError(f"{taken[0]} exists, so nothing was written. Choose another folder.")
    try:
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(_STARTER / file, folder / file)
        if not (folder / ".gitignore").exists():
            (folder / ".gitignore").write_text(_IGNORED)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    click.echo(f"Wrote {folder}. There, this provisions this machine, under .demo:")
    click.echo("  pyinfra inventories/local.py deploys/gpu_env.py")
    if example and example != "local":
        inventory = f"inventories/{example}.py"
        click.echo("and this rehearses the example site:")
        click.echo(f"  gpuprov lab run {inventory} -- pyinfra {inventory} deploys/gpu_env.py")


def _files(sites: set[str]) -> Iterator[Path]:
    patterns = ["deploys/*.py", "facts/*.py"]
    patterns += [f"inventories/{site}{rest}" for site in sites for rest in (".py", "/**/*")]
    for path in (path for pattern in patterns for path in _STARTER.glob(pattern)):
        file = path.relative_to(_STARTER)
        if path.is_file() and not {".cache", "locks", "__pycache__"} & set(file.parts):
            yield file
