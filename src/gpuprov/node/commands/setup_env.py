"""setup_env.sh: layers are made here, and whole envs by the gpuprov in ROOT/tool."""

import argparse
import os
import re
from collections.abc import Sequence
from functools import partial

from gpuprov.node.commands import RefusalError, envs, layers
from gpuprov.node.commands.settings import Settings
from gpuprov.node.layout import FORMAT

_USAGE = """setup_env.sh ARCH [PREFIX] [ENV.YAML] [mamba|conda]
       setup_env.sh (--add | --remove) [PACKAGE...] [-r FILE] [-e FOLDER] [--env NAME]"""
_ABOUT = """\
Builds an env of your own, PREFIX_ARCH, in {folder},
where `source activate_gpu_env PREFIX` looks first. It gets the site's modules, and is built and
tried on a node of that architecture.

  ARCH         {archs}
  PREFIX       by default {default}
  ENV.YAML     by default base-env.yaml in this folder, or else the site's file for that env.
               Or a project's requirements.txt, pyproject.toml, uv.lock, pylock.toml, pixi.toml,
               pixi.lock or @EXPLICIT list
  mamba|conda  which program installs the packages (default mamba); the solver is the same

For just a few more pip packages, a layer over an env is smaller and quicker:"""


def main(settings: Settings, arguments: Sequence[str]) -> int:
    parser = _parser(settings)
    given = parser.parse_intermixed_args(arguments)
    name = given.env or envs.env_name(settings)
    is_layer = given.add is not None or given.remove is not None
    if given.requirement or given.editable:
        if (given.add is None) == (given.remove is None):
            parser.error("-r and -e go with either --add or --remove")
        packages = given.remove if given.add is None else given.add
        packages += [f"-r {_located(file)}" for file in given.requirement]
        packages += [*(f"-e {_located(folder)}" for folder in given.editable), *given.words]
        given.words = []
    if bool(given.words) == is_layer or (given.env and not is_layer):
        parser.error("give either ARCH, or --add or --remove")
    if not is_layer:
        command = [f"{settings.root}/tool/bin/setup_env", *given.choices]
        command += _build_arguments(settings, given.words)
        _claim_folder(settings)
        os.execv(command[0], command)
    if given.choices:
        parser.error(f"{given.choices[0]} goes with ARCH and a project's file")
    _claim_folder(settings)
    return layers.change(settings, name, given.add or [], given.remove)


def _located(text: str) -> str:
    return text if "://" in text else os.path.abspath(text)


def _parser(settings: Settings) -> argparse.ArgumentParser:
    facts = {"archs": ", ".join(settings.archs), "default": settings.default_env or "cluster_gpu"}
    parser = argparse.ArgumentParser(
        prog="setup_env.sh",
        usage=_USAGE,
        description=_ABOUT.format(folder=settings.personal, **facts),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    _add_project_options(parser)
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    for option, text in (
        ("--add", "add these to your layer; with none, make it again for today's env"),
        ("--remove", "take these out of it; with none, remove the layer"),
    ):
        parser.add_argument(option, nargs="*", metavar="PACKAGE", help=text)
    for short, name, value, text in (
        ("-r", "requirement", "FILE", "the packages of a requirements file"),
        ("-e", "editable", "FOLDER", "a project of yours, whose edits take effect at once"),
    ):
        parser.add_argument(short, dest=name, action="append", default=[], metavar=value, help=text)
    parser.add_argument("--env", metavar="NAME", help="the env under it (default $CLUSTER_GPU_ENV)")
    return parser


def _add_project_options(parser: argparse.ArgumentParser) -> None:
    """They are handed on as they are."""
    add = partial(parser.add_argument_group("for a project's file").add_argument, dest="choices")
    for option, value, text in (
        (
            "--python",
            "VERSION",
            "by default, the newest that the project allows and has wheels for",
        ),
        ("--extra", "NAME", "add this extra"),
        ("--group", "NAME", "this dependency group, in place of the default ones"),
        ("--environment", "NAME", "this environment of a pixi workspace"),
        ("--platform", "NAME", "this platform of a pixi workspace"),
    ):
        as_option = partial("{}={}".format, option)
        add(option, action="append", default=[], type=as_option, metavar=value, help=text)
    flag = "--no-install-project"
    add(flag, action="append_const", const=flag, help="only the project's dependencies")


def _build_arguments(settings: Settings, words: list[str]) -> list[str]:
    arch, *rest = words
    installer = rest.pop() if rest and rest[-1] in ("mamba", "conda") else "mamba"
    if rest and rest[0].endswith((".yaml", ".yml", ".txt", ".toml", ".lock")):
        rest.insert(0, "")
    if len(rest) > 2:
        raise RefusalError(f'the last argument is mamba or conda, not "{rest[-1]}"')
    prefix, file = [*rest, "", ""][:2]
    prefix = prefix or settings.default_env or "cluster_gpu"
    if arch not in settings.archs:
        raise RefusalError(f'there is no architecture "{arch}", only {", ".join(settings.archs)}')
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", prefix, re.ASCII):
        raise RefusalError(f"{prefix!r} cannot name an env. Use letters, digits and . _ -")
    if not settings.tool:
        raise RefusalError(
            "whole envs need `tool: true` in the site file. Ask the admin, or use --add."
        )
    if not settings.scheduler and (here := envs.local_arch(settings)) != arch:
        raise RefusalError(f"this is a {here} machine. Run this on {settings.archs[arch][0]}.")
    return ["--", settings.root, str(settings.personal), arch, prefix, file, installer]


def _claim_folder(settings: Settings) -> None:
    """It is laid out as a site's root is."""
    folder = settings.personal
    if (folder / ".gpuprov").exists():
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RefusalError(f"cannot make {folder}: {error.strerror}. Ask the admin.") from None
    if any(folder.iterdir()):
        raise RefusalError(f"{folder} is for your envs, but holds other files. Move them away.")
    (folder / ".gpuprov").write_text(f"{FORMAT}\n")
