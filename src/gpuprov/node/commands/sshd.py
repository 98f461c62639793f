"""gpu_sshd"""

import argparse
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from gpuprov.node.atomic import write_atomically
from gpuprov.node.commands import CommandError, RefusalError, envs, note, sessions, sshd_server
from gpuprov.node.commands.placement import brief, place
from gpuprov.node.commands.scheduled import explained
from gpuprov.node.commands.settings import Settings, submissions
from gpuprov.node.commands.sshd_client import config_block, public_host_key
from gpuprov.slurm.client import QueuedJob, Slurm
from gpuprov.slurm.options import JobOptions, directives, log_option

_NAME = "gpu_sshd"
_INSIDE = ("_hold", "_relay", "_answer", "_listen")
"""The commands that run inside the job."""


def main(settings: Settings, arguments: Sequence[str]) -> int:
    inside = arguments[0] if arguments and arguments[0] in _INSIDE else None
    given = {} if inside else vars(_parser(settings).parse_args(arguments))
    if not (slurm := settings.scheduler):
        raise RefusalError("this site has no scheduler, so ssh or VS Code can go straight to it")
    match inside or given["command"]:
        case "_hold":
            sshd_server.hold(settings)
        case "_relay":
            sshd_server.relay_to(os.environ["SLURM_JOB_ID"])
        case "_answer":
            sshd_server.answer(settings)
        case "_listen":
            sshd_server.listen(settings, slurm)
        case "config":
            print(config_block(settings, given["login"], given["identity"]), end="")
        case "start":
            _start(settings, slurm, {k: v for k, v in given.items() if v is not None})
        case "stop":
            ids = [job.id for job in sessions.find(slurm, _NAME)]
            sessions.stop(ids, partial(slurm.run, "scancel"))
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
    sessions.add_start_options(start, settings)
    commands.add_parser("status", help="say where the job is; exits 1 unless it runs")
    commands.add_parser("stop", help="end the job")
    config = commands.add_parser("config", help="print the block for your own ~/.ssh/config")
    config.add_argument("--login", help=f"what your ssh calls the login node ({settings.login})")
    config.add_argument("--identity", help="your private key's path on your own machine")
    commands.add_parser("proxy", help="what that block runs: joins stdin and stdout to the job")
    return parser


def _describe(settings: Settings, job: QueuedJob) -> str:
    how = f": ssh {settings.sshd['alias']}" if job.state == "RUNNING" else ""
    return sessions.describe(job) + how


def _status(settings: Settings, slurm: Slurm) -> int:
    jobs = sessions.find(slurm, _NAME)
    lines = [_describe(settings, job) for job in jobs]
    print("\n".join(lines) or "You have no job. Start one with: gpu_sshd start")
    return 0 if jobs and jobs[0].state == "RUNNING" else 1


def _start(settings: Settings, slurm: Slurm, given: dict[str, str]) -> None:
    wanted = sessions.requested(settings, given)
    if name := given.get("env"):
        envs.archs_with(settings, name)
        envs.choose(name)
    public_host_key()
    if not (Path.home() / ".ssh" / "authorized_keys").exists():
        note("to get in, put your public key in ~/.ssh/authorized_keys")
    if sessions.find(slurm, _NAME):
        print("You have a job already. For other resources, first run: gpu_sshd stop")
    else:
        print(f"Submitted job {_submit(settings, slurm, wanted)}")
    if not (job := sessions.await_start(slurm, _NAME, bool(given["wait"]), sshd_server.is_served)):
        raise CommandError(f"the job ended at once. See {sshd_server.log_file()}.")
    print(_describe(settings, job))


def _submit(settings: Settings, slurm: Slurm, wanted: JobOptions) -> str:
    try:
        placement = place(slurm, slurm.slots(), settings.arch_of, wanted)
    except RefusalError as refusal:
        raise explained(refusal, slurm, settings.arch_of) from None
    for line in placement.notes:
        note(line)
    env = envs.env_name(settings)
    lacking = [
        s.node
        for s in placement.slots
        if not envs.generation(settings, env, settings.arch_of[s.node])
    ]
    if env and lacking:
        note(f"{env} is not built for {brief(lacking)}, so a session there starts with no env")
    listen, log = "port" if settings.sshd["listen"] == "port" else "socket", sshd_server.log_file()
    options = [f"--job-name={_NAME}", f"--comment={listen}", *placement.options, "--no-requeue"]
    sshd_server.remember_env(env)
    options += [log_option("output", log.parent, log.name), "--open-mode=append", "--export=ALL"]
    body = f"exec {settings.root}/bin/{_NAME} {'_listen' if listen == 'port' else '_hold'}"
    script = submissions() / f"{_NAME}.sh"
    write_atomically(script, "\n".join(["#!/bin/sh", *directives(options), body, ""]))
    log.write_text("")
    return slurm.submit(placement.job.partitions, options, str(script))


def _proxy(settings: Settings, slurm: Slurm) -> None:
    session = next(iter(sessions.find(slurm, _NAME)), None)
    if session is None:
        raise CommandError("you have no job. On the login node, run: gpu_sshd start")
    if session.state != "RUNNING":
        raise CommandError(_describe(settings, session))
    if session.comment == "port":
        sshd_server.relay_to(session.id)
        return
    # The job of an earlier release has no socket, so there the step itself is the sshd.
    is_relay = session.comment == "socket"
    inside = f"{settings.root}/bin/{_NAME}", "_relay" if is_relay else "_answer"
    command = sessions.step(slurm, session.id, *inside, with_gpus=not is_relay)
    os.execvpe("srun", command, slurm.environment(for_own_job=True))
