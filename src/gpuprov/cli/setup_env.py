"""The half of setup_env.sh that runs in ROOT/tool. The other has checked the arguments."""

import logging
from pathlib import Path
from typing import Any

import click

from gpuprov.cli.arguments import env_keys, project_options
from gpuprov.concurrency import patch_standard_library
from gpuprov.errors import GpuprovError
from gpuprov.site import load_site
from gpuprov.site.nodes import LOCAL


class _WithoutHost(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return click.unstyle(record.getMessage()).removeprefix(f"[{LOCAL}] ")


@click.command()
@click.argument("root")
@click.argument("folder")
@click.argument("arch")
@click.argument("name")
@click.argument("file")
@click.argument("installer")
@project_options
def main(
    root: str, folder: str, arch: str, name: str, file: str, installer: str, **options: Any
) -> None:
    patch_standard_library()
    from gpuprov.workflows.personal import build_own, personal_site

    logger, handler = logging.getLogger("pyinfra"), logging.StreamHandler()
    handler.setFormatter(_WithoutHost())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        site = load_site(f"{root}/tool/site/site.yaml")
        path, keys = Path(file) if file else None, env_keys(options)
        own = personal_site(site, Path(folder), name, arch, path, keys)
        click.echo(f"Building {name}_{arch} in {folder}, from {own.envs[name].file}")
        build_own(site, own, arch, with_conda=installer == "conda")
    except (GpuprovError, OSError) as error:
        click.echo(f"setup_env.sh: {error}", err=True)
        raise SystemExit(getattr(error, "exit_status", 1)) from None
    click.echo(f"Enter it with: source activate_gpu_env {name}")
    click.echo(f"Submit in it with: CLUSTER_GPU_ENV={name} submit_gpu_job SCRIPT")
