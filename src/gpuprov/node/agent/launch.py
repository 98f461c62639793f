"""Starting a build, or finding the one that is under way, and following it."""

import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from gpuprov.node.agent import phase, records, slurm
from gpuprov.node.agent.generations import Generation, Generations, numbered, remove_tree
from gpuprov.node.agent.job_state import BuildJob
from gpuprov.node.agent.plan import Plan
from gpuprov.node.agent.protocol import Failed, InProgress, Started
from gpuprov.node.layout import EnvPaths
from gpuprov.slurm import SlurmError
from gpuprov.slurm.limits import is_queue_full

HEARTBEAT_SECONDS = 5
_STALE_AFTER_SECONDS = 90
_LONGEST_WATCH_SECONDS = 30
_LOG_LINES = 25
_FULL_BYTES = 64 << 20

Status = InProgress | Failed | Generation


def start(plan: Plan) -> Started:
    """The caller holds the env's lock."""
    paths, generations = plan.paths, Generations(plan.paths)
    last = max(numbered(paths.builds) + numbered(paths.folder), default=0)
    # Asked before the link is read: a build that ends in between has published by then.
    if last and in_progress(paths, last):
        queued = records.read(paths.build(last) / "plan.json")
        if queued.get("manual", plan.manual) != plan.manual:
            records.write(paths.build(last) / "plan.json", queued | {"manual": plan.manual})
        same = queued.get("spec") == plan.spec
        return Started("joined" if same else "busy", last)
    for number in filter(None, [generations.current, plan.manual and generations.candidate]):
        built = generations.record(number)
        if (
            built.get("spec") == plan.spec
            and plan.module_stamp in (None, built["module_stamp"])
            and number not in plan.replaces
            and paths.is_usable(number)
        ):
            return Started("current", number)
    for unfinished in generations.unfinished():
        with suppress(OSError):
            remove_tree(paths.prefix(unfinished))
    _launch(plan, last + 1)
    return Started("started", last + 1)


def status(paths: EnvPaths, number: int, is_waiting: bool = False) -> Status:
    folder = paths.build(number)
    if progress := in_progress(paths, number, is_waiting):
        return replace(progress, phase=phase.current(folder))
    with suppress(OSError):
        os.listdir(folder)  # makes an NFS client look again
    result = records.read(folder / "result.json")
    # The rename is what counts: a build can be killed just after it.
    env = Generations(paths)
    if result.get("published") or number in (env.current, env.candidate):
        return env.get(number)
    reason, log = result.get("error") or "the build was killed", folder / "log"
    if not result:
        reason = BuildJob(paths.root, folder).ending() or reason
        with suppress(OSError):  # A result would outrank the job, if Slurm only hides it.
            plan = records.read(folder / "plan.json")
            records.write(folder / "killed.json", failure_record(plan, reason))
    tail = _log_excerpt(log) if log.exists() else []
    return Failed(reason + _disk_full_note(paths.root), not result, str(log), tail)


def failure_record(plan: records.Record, error: str) -> records.Record:
    """With the build's inputs, so that drift can tell whether another would fare the same."""
    inputs = {key: plan.get(key) for key in ("spec", "module_stamp")}
    return {"published": False, "error": error, **inputs}


def watch(paths: EnvPaths, number: int, known: InProgress | None) -> Status:
    """Waits a while for the status to differ from `known`."""
    began = time.monotonic()
    while (now := status(paths, number, is_waiting=True)) == known:
        if time.monotonic() - began > _LONGEST_WATCH_SECONDS:
            break
        next_look = time.monotonic() + 1
        while time.monotonic() < next_look and not (paths.build(number) / "result.json").exists():
            time.sleep(0.1)
    return now


def _disk_full_note(root: Path) -> str:
    """A build that fills the disk cannot write down why it failed."""
    disk = os.statvfs(root)
    lacks_inodes = disk.f_files and 0 <= disk.f_favail < 100  # CephFS always has -1 free.
    is_full = disk.f_bavail * disk.f_frsize < _FULL_BYTES or lacks_inodes
    note = f". {root} is full: free some space, for example with `gpuprov env gc`."
    return note if is_full else ""


def _log_excerpt(log: Path) -> list[str]:
    """Its end, and before that the compiler's own errors, which a traceback pushes far up."""
    lines = [line[:300] for line in log.read_text(errors="replace").splitlines()]
    errors = [line for line in lines[:-_LOG_LINES] if re.search(r"\b(error|fatal) *:", line)]
    return [*errors[:5], *(["..."] if errors else []), *lines[-_LOG_LINES:]]


def _launch(plan: Plan, number: int) -> None:
    folder = plan.paths.build(number)
    records.write(folder / "plan.json", asdict(plan))
    command = [f"{plan.tools}/bin/python", "-I", sys.argv[0], "build", str(folder)]
    if plan.job:
        try:
            job_id = slurm.submit(plan.job, plan.paths.label, folder, command)
        except SlurmError as error:
            if is_queue_full(error):  # It is tried again, and then takes the same number.
                remove_tree(folder)
            raise
        runner = {"job": job_id, "submitted": time.time()}
    else:
        (folder / "heartbeat").touch()  # another host may look before the process has started
        with (folder / "log").open("w") as log:
            subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        runner = {"host": os.uname().nodename}
    records.write(folder / "runner.json", runner)


def in_progress(paths: EnvPaths, number: int, is_waiting: bool = False) -> InProgress | None:
    """None once the build has ended, with a result or without.

    A caller that `is_waiting` will ask again, so it may be told what Slurm said a while ago.
    """
    folder = paths.build(number)
    if (folder / "result.json").exists() or not (plan := records.read(folder / "plan.json")):
        return None
    mine, here = folder.stat().st_uid == os.getuid(), os.uname().nodename
    host = records.read(folder / "runner.json").get("host", here)
    # Another admin's job or process may be hidden, and another host's always is.
    may_be_hidden = (not mine or host != here) and _has_recent_heartbeat(folder)
    if plan["job"]:
        job = BuildJob(paths.root, folder)
        if progress := (is_waiting and job.presumed_progress(may_be_hidden)) or job.progress():
            return progress
    elif host == here and _has_process(folder):
        return InProgress("running", f"running on {here}")
    return InProgress("running", f"running for {folder.owner()}") if may_be_hidden else None


def _has_process(folder: Path) -> bool:
    for cmdline in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if cmdline.read_bytes().endswith(b"\0build\0" + bytes(folder) + b"\0"):
                return True
    return False


def _has_recent_heartbeat(folder: Path) -> bool:
    heartbeat = folder / "heartbeat"
    return heartbeat.exists() and time.time() - heartbeat.stat().st_mtime < _STALE_AFTER_SECONDS
