"""The `gpuprov` command. Subcommands are imported on use, so that `--help` is quick."""

import errno
import gc
import importlib
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
from click.shell_completion import CompletionItem

from gpuprov.errors import GpuprovError, did_you_mean

# Each is `command` in the module of that name.
_COMMANDS = {
    "init": "Write a site folder that deploys as it stands.",
    "validate": "Read a site and its env files, contacting nothing.",
    "facts": "Show what the nodes are.",
    "lock": "Solve and pin the envs.",
    "check": "Tell whether each env will run on each class.",
    "inspect": "Show which GPUs, CPUs and glibc a binary, wheel or env needs.",
    "verify": "Check GPU health, and run each env on each class.",
    "health": "Check the GPUs of this machine alone, for Slurm or NHC.",
    "discover": "Write a site file from real nodes, or add nodes to one.",
    "drift": "Show how nodes differ from the site file, their peers and the past.",
    "env": "List, compare, roll back and remove generations.",
    "guide": "Print the site's guide for its users.",
    "schema": "Print the site file's JSON Schema, for editors.",
    "lab": "Rehearse a site on this machine.",
}
_WITHOUT_NODES = {"init", "schema", "validate", "check", "inspect", "health", "lab"}


@contextmanager
def _kept_for_good() -> Iterator[None]:
    """Spares the garbage collector walking what is imported, again and again and at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        with _kept_for_good():
            if cmd_name not in _WITHOUT_NODES:
                importlib.import_module("gpuprov.concurrency").patch_standard_library()
            command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in _COMMANDS and not (name.startswith("-") or ctx.resilient_parsing):
            ctx.fail(f"No such command {name!r}.{did_you_mean(name, _COMMANDS)}")
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        """The group's own would import every command."""
        names = (name for name in _COMMANDS if name.startswith(incomplete))
        commands = [CompletionItem(name, help=_COMMANDS[name]) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        if os.environ.get("NO_COLOR"):
            ctx.color = False
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A node may say what this locale cannot spell.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except GpuprovError as error:
            click.echo(error, err=True)
            ctx.exit(error.exit_status)
        except OSError as error:
            if error.filename is None and error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            click.echo(f"{error.filename or 'gpuprov'}: {error.strerror}", err=True)
            ctx.exit(2)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gpuprov")
def main() -> None:
    """Provision and check GPU clusters. SITE is an inventory file or a site.yaml.

    Changes are made by `pyinfra INVENTORY deploys/gpu_env.py`.

    Exit status: 0 all well, 1 problems found, 2 bad input, 3 something could not be checked.
    """
