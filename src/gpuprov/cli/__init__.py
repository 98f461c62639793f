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
    "init": "Create a project folder with deploys and a site.",
    "validate": "Check a site file and its env files for errors, offline.",
    "facts": "Show each node's CPU, OS, GPUs and driver.",
    "lock": "Solve the envs and write their lock files.",
    "check": "Predict whether a project, or each env of a site, will run.",
    "inspect": "Show which GPUs, CPUs and glibc a binary, wheel or env needs.",
    "verify": "Check GPU health, and test each env on each node class.",
    "health": "Check this machine's GPU health, for Slurm or NHC.",
    "discover": "Write a site file from real nodes, or add nodes to one.",
    "drift": "Compare nodes with the site file, each other and a snapshot.",
    "rollout": "Change GPU drivers on a live cluster, in waves.",
    "env": "List, compare, roll back and remove builds of an env, or adopt one.",
    "guide": "Generate a guide for the cluster's users.",
    "schema": "Print the site file's JSON Schema, for editors.",
    "lab": "Simulate a site's cluster on this machine.",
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

    To change a cluster, run `pyinfra INVENTORY deploys/gpu_env.py`.

    Exit status: 0 success, 1 problems found, 2 bad input, 3 something could not be checked.
    """
