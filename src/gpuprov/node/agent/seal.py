"""Closing a generation to stray installers and edits."""

import os
import stat
import time

from gpuprov.node.agent import records
from gpuprov.node.agent.context import BuildContext
from gpuprov.node.agent.records import Record

_NOTICE = (
    "This env is sealed by gpuprov. To add a package for yourself, run: "
    "setup_env.sh --add PACKAGE --env $GPUPROV_ENV. To change the env, edit its file and deploy."
)


def seal(context: BuildContext, record: Record) -> None:
    """The record comes last, and is newer than every file, so that later edits stand out."""
    context.announce("sealing")
    stdlib = context.site_packages.parent
    (stdlib / "EXTERNALLY-MANAGED").write_text(f"[externally-managed]\nError={_NOTICE}\n")
    (context.prefix / "conda-meta" / "frozen").write_text(f'{{"message": "{_NOTICE}"}}\n')
    newest = _seal_below(str(context.prefix), keep_open=str(context.own))
    path = context.plan.paths.record(context.number)
    records.write(path, record)
    if newest > path.stat().st_mtime:
        os.utime(path, (time.time(), newest + 1))
    for last in (path, context.own, context.prefix):
        _make_read_only(str(last), last.stat())


def _seal_below(folder: str, keep_open: str) -> float:
    """Returns the newest modification time."""
    newest = 0.0
    for entry in list(os.scandir(folder)):
        status = entry.stat(follow_symlinks=False)
        newest = max(newest, status.st_mtime)
        if entry.is_dir(follow_symlinks=False):
            newest = max(newest, _seal_below(entry.path, keep_open))
        if not entry.is_symlink() and entry.path != keep_open:
            _make_read_only(entry.path, status)
    return newest


def _make_read_only(path: str, status: os.stat_result) -> None:
    mode = 0o555 if status.st_mode & stat.S_IXUSR else 0o444
    if stat.S_IMODE(status.st_mode) != mode:
        os.chmod(path, mode)
