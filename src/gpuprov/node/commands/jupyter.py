"""gpu_jupyter"""

import argparse
import os
import signal
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from gpuprov.node.commands import (
    CommandError,
    RefusalError,
    envs,
    jupyter_entrance,
    jupyter_server,
    kernels,
    logs,
    resources,
    scheduled,
    sessions,
    unscheduled,
)
from gpuprov.node.commands.job import Job
from gpuprov.node.commands.jupyter_server import Server
from gpuprov.node.commands.request import Request
from gpuprov.node.commands.script import Script
from gpuprov.node.commands.settings import Settings, user_name
from gpuprov.slurm.pace import Pace

_NAME = "gpu_jupyter"
_NO_JOB = f"You have no job. Start one with: {_NAME} start"
_DIRECTIONS = """\
On your own machine, leave this running:
  ssh -L localhost:8888:{address}:{port} {user}@{host} {root}/bin/gpu_jupyter connect {port}
Then open:
  http://localhost:8888/lab?token={token}"""


def main(settings: Settings, arguments: Sequence[str]) -> int:
    match arguments:  # These run inside the job.
        case ["_serve"]:
            return jupyter_server.serve(settings)
        case ["_answer", path]:
            jupyter_server.answer(path)
            return 0
    given = vars(_parser(settings).parse_args(arguments))
    match given.pop("command"):
        case "start":
            _start(settings, {name: value for name, value in given.items() if value})
        case "stop":
            _stop(settings)
        case "connect":
            _connect(settings, given["port"])
        case "kernels":
            kernels.install(settings, given["names"])
        case _:
            return _status(settings)
    return 0


def _parser(settings: Settings) -> argparse.ArgumentParser:
    about = "JupyterLab inside a job, which you alone can reach, and kernels for the envs."
    parser = argparse.ArgumentParser(prog=_NAME, description=about)
    commands = parser.add_subparsers(dest="command", required=True)
    start = commands.add_parser(
        "start", help="start it, unless you have one, and say how to reach it"
    )
    sessions.add_start_options(start, settings)
    commands.add_parser("status", help="say how to reach it; exits 1 unless it is ready")
    commands.add_parser("stop", help="end the job")
    install = commands.add_parser("kernels", help="offer the envs to any Jupyter, and to VS Code")
    install.add_argument("names", nargs="*", metavar="NAME", help="by default all that can be one")
    connect = commands.add_parser("connect", help="what the ssh command runs on the login node")
    connect.add_argument("port", metavar="PORT")
    return parser


def _job_ids(settings: Settings) -> list[str]:
    if settings.scheduler:
        return [job.id for job in sessions.find(settings.scheduler, _NAME)]
    server = Server.read(settings)
    try:  # After a crash or a reboot, the number may be another process's.
        is_ours = server and _NAME.encode() in Path(f"/proc/{server.job}/cmdline").read_bytes()
    except OSError:
        return []
    return [server.job] if server and is_ours else []


def _server(settings: Settings) -> Server | None:
    server = Server.read(settings)
    return server if server and server.job in _job_ids(settings) else None


def _start(settings: Settings, given: dict[str, str]) -> None:
    slurm, for_ever = settings.scheduler, bool(given.pop("wait", False))
    ids, log, is_alive = _job_ids(settings), "its log", lambda: bool(_job_ids(settings))
    if ids:
        print(f"You have a job already. For another env or other resources: {_NAME} stop")
    elif slurm:
        job, placement, text = scheduled.prepare([_job(settings, given)], slurm)
        _require_jupyterlab(job, {settings.arch_of[slot.node] for slot in placement.slots})
        ids = [scheduled.submit(job, slurm, placement, text)]
        log = str(logs.shown(job, logs.patterns(job)["output"], ids[0]))
        print(f"Submitted job {ids[0]}\nLog: {log}")
    else:
        job = _job(settings, given)
        _require_jupyterlab(job, {envs.local_arch(settings)})
        process, path, _ = unscheduled.start(job)
        ids, log, is_alive = [str(process.pid)], str(path), lambda: process.poll() is None
        print(f"Started job {process.pid}\nLog: {log}")
    queued = slurm and sessions.await_start(slurm, _NAME, for_ever, partial(_is_served, settings))
    if queued and queued.state != "RUNNING":
        print(f"{sessions.describe(queued)} Later, run: {_NAME} status")
        return
    _await_server(settings, ids[0], is_alive, log)
    _status(settings)


def _job(settings: Settings, given: dict[str, str]) -> Job:
    """It has the defaults and the time limit of gpu_sshd, the other kind of interactive job."""
    sessions.requested(settings, given)
    request = Request([f"{settings.root}/bin/{_NAME}", "_serve"], given)
    envs.choose(request.env)
    defaults = {key: settings.sshd[key] for key, _, _ in resources.OPTIONS.values()}
    script = Script(request.command, Path(request.command[0]))
    return Job(replace(settings, jobs=settings.jobs | defaults), request, script)


def _require_jupyterlab(job: Job, archs: set[str]) -> None:
    if not job.env:
        raise RefusalError("JupyterLab comes from an env, and this site has none")
    envs.archs_with(job.settings, job.env)
    envs.require_package(job.settings, job.env, archs, "jupyterlab", "it")


def _is_served(settings: Settings, job_id: str) -> bool:
    server = Server.read(settings)
    return bool(server and server.job == job_id)


def _await_server(settings: Settings, job_id: str, is_alive: Callable[[], bool], log: str) -> None:
    pace = Pace()
    while not _is_served(settings, job_id):
        time.sleep(0.2)
        if pace.is_due() and not is_alive():
            raise CommandError(f"the job ended before JupyterLab was ready. See {log}.")


def _status(settings: Settings) -> int:
    slurm, server = settings.scheduler, _server(settings)
    jobs = sessions.find(slurm, _NAME) if slurm else []
    for job in jobs:
        starting = "" if server else ". JupyterLab is starting"
        print(sessions.describe(job) + (f"{starting}." if job.state == "RUNNING" else ""))
    if not server:
        print("" if jobs else f"{_NO_JOB}\n", end="")
        return 1
    host = (slurm and settings.login) or os.uname().nodename
    names = {"user": user_name(), "host": host, "root": settings.root, "token": server.token}
    print(
        _DIRECTIONS.format(
            **names, address=jupyter_entrance.HOST, port=jupyter_entrance.free_port()
        )
    )
    return 0


def _stop(settings: Settings) -> None:
    if slurm := settings.scheduler:
        sessions.stop(_job_ids(settings), partial(slurm.run, "scancel"))
    else:
        sessions.stop(_job_ids(settings), lambda group: os.killpg(int(group), signal.SIGTERM))


def _connect(settings: Settings, port: str) -> None:
    if not (port.isdecimal() and 0 < int(port) < 65536):
        raise RefusalError(f"{port!r} is not a port")
    if not (server := _server(settings)):
        raise CommandError(f"JupyterLab is not running. See: {_NAME} status")
    command, env = [f"{settings.root}/bin/{_NAME}", "_answer", server.socket], dict(os.environ)
    if slurm := settings.scheduler:
        command = sessions.step(slurm, server.job, *command)
        env = slurm.environment(for_own_job=True)
    jupyter_entrance.serve(int(port), command, env, lambda: _server(settings) == server)
