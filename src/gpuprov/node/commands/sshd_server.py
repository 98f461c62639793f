"""The user's own sshd inside a job, and the way to it from the login node."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from gpuprov.node.atomic import replacing, write_atomically
from gpuprov.node.commands import CommandError, envs
from gpuprov.node.commands.activated import environment_after
from gpuprov.node.commands.relay import relay
from gpuprov.node.commands.settings import Settings, submissions, user_name
from gpuprov.node.layout import FORMAT
from gpuprov.slurm.client import Slurm

# Lightning takes SLURM_NTASKS for the number of processes, and starts no more.
_JOB_VARIABLES = re.compile(
    r"SLURM_(?!JWT|UNBUFFEREDIO|OVERLAP|CPU_BIND|SRUN_COMM|NTASKS|NPROCS)\w+|SLURMD_NODENAME"
    r"|(CUDA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|CUDA_DEVICE_ORDER"
)
_PLAIN_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin"
_CONNECT_TIMEOUT_SECONDS = 60


def host_key() -> Path:
    return Path.home() / ".ssh" / "cluster_user_sshd"


def log_file() -> Path:
    return submissions() / "gpu_sshd.log"


def remember_env(name: str) -> None:
    """Each login enters it anew, and so gets the generation that is then current."""
    write_atomically(_env_file(), json.dumps({"format": FORMAT, "env": name}))


def login_variables(settings: Settings) -> dict[str, str]:
    """sshd gives a login none of its own. These are the job's, and then the env's."""
    variables = {name: text for name, text in os.environ.items() if _JOB_VARIABLES.fullmatch(name)}
    variables |= {"ON_CLUSTER": "1", "PATH": f"{settings.root}/bin:{_PLAIN_PATH}"}
    if settings.scheduler and settings.scheduler.path:
        variables["PATH"] += f":{settings.scheduler.path}"
    variables["PROMPT_COMMAND"] = f". {Path(__file__).with_name('first_prompt.sh')}"
    record = json.loads(_env_file().read_bytes()) if _env_file().exists() else {}
    if not (name := record["env"] if record.get("format") == FORMAT else envs.env_name(settings)):
        return variables
    variables["CLUSTER_GPU_ENV"] = name
    try:
        return environment_after(f"{settings.root}/bin/activate_gpu_env", name, variables)
    except CommandError as error:  # The user may need the session to find out why.
        with log_file().open("a") as log:
            print(error, file=log)
        return variables


def sshd_command(program: str, variables: Mapping[str, str]) -> list[str]:
    """The variables go in a private file, as all can read a command line."""
    # sshd reads one SetEnv alone, and its older releases have no way to quote these characters.
    words = [
        f'"{name}={value}"'
        for name, value in variables.items()
        if name.isidentifier() and value.isprintable() and not re.search(r'["\\#]', value)
    ]
    config = submissions() / "gpu_sshd.conf"
    with replacing(config) as draft:
        draft.touch(mode=0o600)
        draft.write_text(f"SetEnv {' '.join(words)}\n", encoding="utf-8")
    options = [
        f"AllowUsers {user_name().replace('@', '?')}",  # to sshd, what follows @ is a host
        "AuthenticationMethods publickey",
        "PasswordAuthentication no",
        "UsePAM no",
        "PidFile none",
        "PrintMotd no",
        "Subsystem sftp internal-sftp",
    ]
    return [program, "-f", str(config), "-h", str(host_key()), *(f"-o{o}" for o in options)]


def hold(settings: Settings) -> NoReturn:
    """The job, with no port. It starts an sshd for each connection to a private Unix socket.

    So every login has the job's GPUs, while the step that relays it needs none.
    """
    program = settings.sshd["program"]
    if subprocess.run([*sshd_command(program, login_variables(settings)), "-t"]).returncode:
        raise CommandError(f"{program} cannot start on {os.uname().nodename}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # which removes the folder
    # Not in TMPDIR: a socket's path may have 107 bytes at most.
    with tempfile.TemporaryDirectory(prefix="gpu_sshd-", dir="/tmp") as folder:
        listener = socket.create_server(f"{folder}/sshd", family=socket.AF_UNIX)
        _announce(socket=listener.getsockname())
        print(f"Job {os.environ['SLURM_JOB_ID']} is ready on {os.uname().nodename}")
        while True:
            with listener.accept()[0] as connection:
                command = [f"{settings.root}/bin/gpu_sshd", "_answer"]
                subprocess.Popen(command, stdin=connection.fileno(), stdout=connection.fileno())


def answer(settings: Settings) -> NoReturn:
    """One connection, on stdin and stdout."""
    command = sshd_command(settings.sshd["program"], login_variables(settings))
    os.execv(command[0], [*command, "-i", "-E", str(log_file())])


def listen(settings: Settings, slurm: Slurm) -> NoReturn:
    """The job, with a port on the one address by which Slurm knows the node."""
    node = os.environ["SLURMD_NODENAME"]
    here = replace(slurm, cluster=None)
    address = here.run("sinfo", "--noheader", "--all", f"--nodes={node}", "--format=%o").split()[0]
    family, _, _, _, where = socket.getaddrinfo(address, 0, type=socket.SOCK_STREAM)[0]
    with socket.socket(family) as probe:
        probe.bind(where)
        host, port = probe.getsockname()[:2]
    _announce(host=host, port=port)
    command = sshd_command(settings.sshd["program"], login_variables(settings))
    os.execv(command[0], [*command, "-D", "-e", f"-oListenAddress [{host}]:{port}"])


def relay_to(job_id: str) -> None:
    """Joins stdin and stdout to the job's port, or on its node to its socket."""
    relay(_connect(job_id))


def is_served(job_id: str) -> bool:
    return bool(_address(job_id))


def _announce(**address: object) -> None:
    record = {"format": FORMAT, "job": os.environ["SLURM_JOB_ID"], **address}
    write_atomically(_address_file(), json.dumps(record))


def _address(job_id: str) -> dict[str, Any]:
    """Empty until that job has announced one."""
    path = _address_file()
    if path.name not in os.listdir(path.parent):  # which also makes an NFS client look again
        return {}
    record: dict[str, Any] = json.loads(path.read_bytes())
    return record if (record["format"], record["job"]) == (FORMAT, job_id) else {}


def _connect(job_id: str) -> socket.socket:
    """A job that has only just started is not listening yet."""
    deadline, reason = time.monotonic() + _CONNECT_TIMEOUT_SECONDS, "it has named no address"
    while time.monotonic() < deadline:
        try:
            if address := _address(job_id):
                return _open(address)
        except OSError as error:
            reason = str(error)
        time.sleep(0.3)
    raise CommandError(f"the sshd of job {job_id} does not answer: {reason}. See {log_file()}.")


def _open(address: Mapping[str, Any]) -> socket.socket:
    if "socket" in address:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(address["socket"])
        return connection
    connection = socket.create_connection((address["host"], address["port"]), timeout=10)
    connection.settimeout(None)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _address_file() -> Path:
    return submissions() / "gpu_sshd.json"


def _env_file() -> Path:
    return submissions() / "gpu_sshd.env.json"
