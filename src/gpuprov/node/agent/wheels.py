"""Installing wheels whole. uv links whatever is left in its cache, and does not notice gaps."""

import os
import zipfile
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gpuprov.node.agent import AgentError
from gpuprov.node.agent.context import BuildContext

_UNREADABLE = (OSError, EOFError, zipfile.BadZipFile, zlib.error)


def install_wheels(
    context: BuildContext, what: str, wheels: Sequence[Path], target: Path | None = None
) -> None:
    """Into the env, or else into `target`."""
    options = [f"--target={target}"] if target else []
    places = target or context.prefix, target or context.site_packages
    incomplete = wheels
    with suppress(AgentError):  # uv itself fails if what went is a wheel's metadata.
        context.install(what, *options, *wheels)
        incomplete = [wheel for wheel in wheels if not _is_installed(wheel, *places)]
    if incomplete:
        names = [wheel.name.partition("-")[0] for wheel in incomplete]
        clean = ["cache", "clean", "--no-config", "--force", f"--cache-dir={context.uv_cache}"]
        context.run(f"unpacking {what} anew", [f"{context.plan.tools}/bin/uv", *clean, *names])
        context.install(what, *options, "--reinstall", *incomplete)


def is_intact(wheel: Path) -> bool:
    with suppress(*_UNREADABLE), zipfile.ZipFile(wheel) as archive:
        return archive.testzip() is None
    return False


def _is_installed(wheel: Path, prefix: Path, site_packages: Path) -> bool:
    folders = {"scripts": prefix / "bin", "data": prefix}

    def is_there(member: str) -> bool:
        top, _, rest = member.partition("/")
        if not top.endswith(".data"):
            return os.path.lexists(f"{site_packages}/{member}")
        kind, _, rest = rest.partition("/")
        return kind == "headers" or os.path.lexists(folders.get(kind, site_packages) / rest)

    with suppress(*_UNREADABLE), zipfile.ZipFile(wheel) as archive:
        return all(is_there(m) for m in archive.namelist() if not m.endswith(("/", ".pyc")))
    return False
