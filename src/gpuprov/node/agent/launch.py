"""Starting a build, or finding the one that is under way, and following it."""

import os
import re
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from gpuprov.node.agent import phase, records, slurm
from gpuprov.node.agent.generations import Generation, Generations, numbered, remove_tree
from gpuprov.node.agent.plan import Plan
from gpuprov.node.agent.protocol import Failed, InProgress, Started
from gpuprov.node.layout import EnvPaths
from gpuprov.slurm import SlurmError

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


def status(paths: EnvPaths, number: int) -> Status:
    folder = paths.build(number)
    if progress := in_progress(paths, number):
        return replace(progress, phase=phase.current(folder))
    with suppress(OSError):
        os.listdir(folder)  # makes an NFS client look again
    result = records.read(folder / "result.json")
    # The rename is what counts: a build can be killed just after it.
    env = Generations(paths)
    if result.get("published") or number in (env.current, env.candidate):
        return env.get(number)
    reason, log = result.get("error") or "the build was killed", folder / "log"
    if not result and (job_id := records.read(folder / "runner.json").get("job")):
        reason = f"job {job_id} ended early"
        with suppress(SlurmError):
            if job := slurm.find(_job_name(paths), folder, "--states=all"):
                reason = f"job {job_id} ended {job.state}"
    if not result:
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
    """Waits a while for the status to differ from `known`, asking Slurm less and less often."""
    began = time.monotonic()
    while (now := status(paths, number)) == known:
        waited = time.monotonic() - began
        if waited > _LONGEST_WATCH_SECONDS:
            break
        next_query = time.monotonic() + 1 + waited / 2
        while time.monotonic() < next_query and not (paths.build(number) / "result.json").exists():
            time.sleep(0.1)
    return now


def _disk_full_note(root: Path) -> str:
    """A build that fills the disk cannot write down why it failed."""
    disk = os.statvfs(root)
    is_full = disk.f_bavail * disk.f_frsize < _FULL_BYTES or (disk.f_files and disk.f_favail < 100)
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
        script = f"#!/bin/sh\nexec {shlex.join(command)}\n"
        runner = {"job": slurm.submit(plan.job, _job_name(plan.paths), folder, script)}
    else:
        (folder / "heartbeat").touch()  # another host may look before the process has started
        with (folder / "log").open("w") as log:
            subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        runner = {"host": os.uname().nodename}
    records.write(folder / "runner.json", runner)


def in_progress(paths: EnvPaths, number: int) -> InProgress | None:
    """None once the build has ended, with a result or without."""
    folder = paths.build(number)
    if (folder / "result.json").exists() or not (plan := records.read(folder / "plan.json")):
        return None
    mine, here = folder.stat().st_uid == os.getuid(), os.uname().nodename
    host = records.read(folder / "runner.json").get("host", here)
    if plan["job"]:
        try:
            job = slurm.find(_job_name(paths), folder)
        except SlurmError as error:
            return InProgress("unknown", f"Slurm does not answer: {error}")
        if job and job.state in ("PENDING", "CONFIGURING"):
            reason = "" if job.reason == "None" else f" ({job.reason})"
            return InProgress("queued", f"queued as job {job.id}{reason}")
        if job:
            return InProgress("running", f"running as job {job.id} on {job.node}")
    elif host == here and _has_process(folder):
        return InProgress("running", f"running on {here}")
    # Another admin's job or process may be hidden, and another host's always is.
    if (not mine or host != here) and _has_recent_heartbeat(folder):
        return InProgress("running", f"running for {folder.owner()}")
    return None


def _has_process(folder: Path) -> bool:
    for cmdline in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if cmdline.read_bytes().endswith(b"\0build\0" + bytes(folder) + b"\0"):
                return True
    return False


def _has_recent_heartbeat(folder: Path) -> bool:
    heartbeat = folder / "heartbeat"
    return heartbeat.exists() and time.time() - heartbeat.stat().st_mtime < _STALE_AFTER_SECONDS


def _job_name(paths: EnvPaths) -> str:
    return f"gpuprov-{paths.label}"
