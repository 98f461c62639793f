"""gpu_sshd"""

import argparse
import os
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from gpuprov.node.atomic import write_atomically
from gpuprov.node.commands import CommandError, RefusalError, resources, sshd_server
from gpuprov.node.commands.placement import place
from gpuprov.node.commands.settings import Settings, submissions
from gpuprov.node.commands.sshd_client import config_block, public_host_key
from gpuprov.slurm.client import QueuedJob, Slurm
from gpuprov.slurm.options import JobOptions, directives, log_option
from gpuprov.slurm.units import minutes

_NAME = "gpu_sshd"
_START_WAIT_SECONDS = 30


def main(settings: Settings, arguments: Sequence[str]) -> int:
    # Those that start with _ run inside the job.
    inside = arguments[0] if arguments and arguments[0] in ("_hold", "_answer", "_listen") else None
    given = {} if inside else vars(_parser(settings).parse_args(arguments))
    if not (slurm := settings.scheduler):
        raise RefusalError("this site has no scheduler, so ssh or VS Code can go straight to it")
    match inside or given["command"]:
        case "_hold":
            sshd_server.hold(settings)
        case "_answer":
            sshd_server.answer(settings)
        case "_listen":
            sshd_server.listen(settings, slurm)
        case "config":
            print(config_block(settings, given["login"], given["identity"]), end="")
        case "start":
            _start(settings, slurm, {k: v for k, v in given.items() if v is not None})
        case "stop":
            _stop(slurm)
        case "proxy":
            _proxy(settings, slurm)
        case _:
            return _status(settings, slurm)
    return 0


def _parser(settings: Settings) -> argparse.ArgumentParser:
    alias = settings.sshd["alias"]
    about = f"An sshd of your own inside a job. `ssh {alias}` and VS Code reach it."
    parser = argparse.ArgumentParser(prog=_NAME, description=about)
    commands = parser.add_subparsers(dest="command", required=True)
    start = commands.add_parser("start", help="submit the job, unless you have one")
    for option, text in resources.describe(settings.sshd).items():
        spellings = dict.fromkeys([f"--{option}", f"--{option.replace('_', '-')}"])
        start.add_argument(*spellings, metavar="VALUE", help=text)
    start.add_argument("--wait", action="store_true", help="wait however long it is queued")
    commands.add_parser("status", help="say where the job is; exits 1 unless it runs")
    commands.add_parser("stop", help="end the job")
    config = commands.add_parser("config", help="print the block for your own ~/.ssh/config")
    config.add_argument("--login", help=f"what your ssh calls the login node ({settings.login})")
    config.add_argument("--identity", help="your private key's path on your own machine")
    commands.add_parser("proxy", help="what that block runs: joins stdin and stdout to the job")
    return parser


def _sessions(slurm: Slurm) -> list[QueuedJob]:
    """Those that run come first."""
    states = "--states=PENDING,CONFIGURING,RUNNING,SUSPENDED"
    jobs = slurm.jobs_named(_NAME, f"--user={os.getuid()}", states)
    return sorted(jobs, key=lambda job: (job.state != "RUNNING", job.id))


def _describe(settings: Settings, job: QueuedJob) -> str:
    if job.state != "RUNNING":
        return f"Job {job.id} is {job.state.lower()} ({job.reason}), and not ready yet."
    alias = settings.sshd["alias"]
    return f"Job {job.id} is running on {job.node}, with {job.time_left} left: ssh {alias}"


def _status(settings: Settings, slurm: Slurm) -> int:
    sessions = _sessions(slurm)
    lines = [_describe(settings, session) for session in sessions]
    print("\n".join(lines) or "You have no job. Start one with: gpu_sshd start")
    return 0 if sessions and sessions[0].state == "RUNNING" else 1


def _start(settings: Settings, slurm: Slurm, given: dict[str, str]) -> None:
    wanted = resources.requested(settings.sshd, given)
    longest = settings.sshd["max_time"]
    if longest and not 0 < (wanted.minutes or 0) <= minutes(longest):
        raise RefusalError(f"this site allows a --time_limit of {longest} at most")
    public_host_key()
    if not (Path.home() / ".ssh" / "authorized_keys").exists():
        print(f"{_NAME}: to get in, put your public key in ~/.ssh/authorized_keys", file=sys.stderr)
    if _sessions(slurm):
        print("You have a job already. For other resources, first run: gpu_sshd stop")
    else:
        print(f"Submitted job {_submit(settings, slurm, wanted)}")
    began = time.monotonic()
    while (sessions := _sessions(slurm)) and sessions[0].state != "RUNNING":
        waited = time.monotonic() - began
        if waited > _START_WAIT_SECONDS and not given["wait"]:
            break
        time.sleep(min(1 + waited / 5, _START_WAIT_SECONDS))
    if not sessions:
        raise CommandError(f"the job ended at once. See {sshd_server.log_file()}.")
    print(_describe(settings, sessions[0]))


def _submit(settings: Settings, slurm: Slurm, wanted: JobOptions) -> str:
    listed = {node for nodes in settings.archs.values() for node in nodes}
    placement = place(slurm, slurm.slots(), listed, wanted)
    for note in placement.notes:
        print(f"{_NAME}: {note}", file=sys.stderr)
    listen, log = settings.sshd["listen"], sshd_server.log_file()
    options = [f"--job-name={_NAME}", f"--comment={listen}", *placement.options, "--no-requeue"]
    options += [log_option("output", log.parent, log.name), "--open-mode=append", "--export=ALL"]
    body = f"exec {settings.root}/bin/{_NAME} {'_listen' if listen == 'port' else '_hold'}"
    script = submissions() / f"{_NAME}.sh"
    write_atomically(script, "\n".join(["#!/bin/sh", *directives(options), body, ""]))
    log.write_text("")
    return slurm.submit(*options, str(script))


def _stop(slurm: Slurm) -> None:
    if ids := [session.id for session in _sessions(slurm)]:
        slurm.run("scancel", *ids)
    print(f"Stopped job {', '.join(ids)}" if ids else "You have no job.")


def _proxy(settings: Settings, slurm: Slurm) -> None:
    session = next(iter(_sessions(slurm)), None)
    if session is None:
        raise CommandError("you have no job. On the login node, run: gpu_sshd start")
    if session.state != "RUNNING":
        raise CommandError(_describe(settings, session))
    if session.comment == "port":
        sshd_server.reach_by_port(session.id)
    else:
        sshd_server.reach_by_srun(settings, slurm, session.id)
