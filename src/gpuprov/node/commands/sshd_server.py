"""The user's own sshd inside a job, and the way to it from the login node."""

import json
import os
import re
import socket
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from gpuprov.node.atomic import write_atomically
from gpuprov.node.commands import CommandError
from gpuprov.node.commands.settings import Settings, submissions, user_name
from gpuprov.node.layout import FORMAT
from gpuprov.slurm.client import Slurm

# These go on sshd's command line, which all can read, so SLURM_JWT must not.
_JOB_VARIABLES = re.compile(
    r"SLURM_(?!JWT|UNBUFFEREDIO|OVERLAP|CPU_BIND|SRUN_COMM)\w+|SLURMD_NODENAME"
    r"|(CUDA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|CUDA_DEVICE_ORDER|CLUSTER_GPU_ENV"
)
_CONNECT_TIMEOUT_SECONDS = 60


def host_key() -> Path:
    return Path.home() / ".ssh" / "cluster_user_sshd"


def log_file() -> Path:
    return submissions() / "gpu_sshd.log"


def sshd_command(program: str, environment: Mapping[str, str]) -> list[str]:
    """sshd reads one SetEnv alone, and gives a login none of its own variables."""
    variables = [
        f'"{name}={value}"'
        for name, value in environment.items()
        if _JOB_VARIABLES.fullmatch(name) and not re.search(r'["\\\n]', value)
    ]
    options = [
        f"AllowUsers {user_name().replace('@', '?')}",  # to sshd, what follows @ is a host
        "AuthenticationMethods publickey",
        "PasswordAuthentication no",
        "UsePAM no",
        "PidFile none",
        "PrintMotd no",
        "Subsystem sftp internal-sftp",
        " ".join(["SetEnv ON_CLUSTER=1", *variables]),
    ]
    return [program, "-f", "/dev/null", "-h", str(host_key()), *(f"-o{o}" for o in options)]


def hold(settings: Settings) -> NoReturn:
    """The job, where each connection brings its own sshd."""
    program = settings.sshd["program"]
    if subprocess.run([*sshd_command(program, os.environ), "-t"]).returncode:
        raise CommandError(f"{program} cannot start on {os.uname().nodename}")
    print(f"Job {os.environ['SLURM_JOB_ID']} is ready on {os.uname().nodename}")
    os.execvp("sleep", ["sleep", "infinity"])


def answer(settings: Settings) -> NoReturn:
    """One connection, on stdin and stdout."""
    command = [*sshd_command(settings.sshd["program"], os.environ), "-i", "-E", str(log_file())]
    os.execv(command[0], command)


def listen(settings: Settings, slurm: Slurm) -> NoReturn:
    """The job, with a port on the one address by which Slurm knows the node."""
    node = os.environ["SLURMD_NODENAME"]
    address = slurm.run("sinfo", "--noheader", "--all", f"--nodes={node}", "--format=%o").split()[0]
    family, _, _, _, where = socket.getaddrinfo(address, 0, type=socket.SOCK_STREAM)[0]
    with socket.socket(family) as probe:
        probe.bind(where)
        host, port = probe.getsockname()[:2]
    record = {"format": FORMAT, "job": os.environ["SLURM_JOB_ID"], "host": host, "port": port}
    write_atomically(_port_file(), json.dumps(record))
    command = sshd_command(settings.sshd["program"], os.environ)
    os.execv(command[0], [*command, "-D", "-e", f"-oListenAddress [{host}]:{port}"])


def reach_by_srun(settings: Settings, slurm: Slurm, job_id: str) -> NoReturn:
    options = [f"--jobid={job_id}", "--overlap", "--unbuffered", "--quiet", "--export=ALL"]
    options += ["--nodes=1", "--ntasks=1", "--mpi=none"]
    command = ["srun", *options, f"{settings.root}/bin/gpu_sshd", "_answer"]
    os.execvpe("srun", command, slurm.environment)


def reach_by_port(job_id: str) -> None:
    connection = _connect(job_id)

    def send() -> None:
        with suppress(OSError):
            while data := os.read(0, 1 << 16):
                connection.sendall(data)
            connection.shutdown(socket.SHUT_WR)

    threading.Thread(target=send, daemon=True).start()
    with open(1, "wb", closefd=False) as client:
        while data := connection.recv(1 << 16):
            client.write(data)
            client.flush()


def _connect(job_id: str) -> socket.socket:
    """A job that has only just started is not listening yet."""
    deadline, reason = time.monotonic() + _CONNECT_TIMEOUT_SECONDS, "it has named no port"
    while time.monotonic() < deadline:
        try:
            record = json.loads(_port_file().read_bytes())
            if (record["format"], record["job"]) == (FORMAT, job_id):
                connection = socket.create_connection((record["host"], record["port"]), timeout=10)
                connection.settimeout(None)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                return connection
        except OSError as error:
            reason = str(error)
        time.sleep(0.3)
    raise CommandError(f"the sshd of job {job_id} does not answer: {reason}. See {log_file()}.")


def _port_file() -> Path:
    return submissions() / "gpu_sshd.json"
