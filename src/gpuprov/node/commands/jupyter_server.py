"""JupyterLab inside a job. It and its kernels listen on Unix sockets in a private folder."""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from gpuprov.node.atomic import replacing
from gpuprov.node.commands import CommandError, kernels
from gpuprov.node.commands.relay import relay
from gpuprov.node.commands.settings import Settings, submissions
from gpuprov.node.layout import FORMAT


@dataclass(frozen=True)
class Server:
    job: str
    """Slurm's id, or else that of the job's process group."""
    folder: str
    token: str

    @property
    def socket(self) -> str:
        return f"{self.folder}/lab"

    @classmethod
    def read(cls, settings: Settings) -> Self | None:
        path = _record(settings)
        if path.name not in os.listdir(path.parent):  # which also makes an NFS client look again
            return None
        record = json.loads(path.read_bytes())
        if record.pop("format") != FORMAT:
            raise CommandError(f"{path} was written by a newer gpuprov")
        return cls(**record)

    def write(self, settings: Settings) -> None:
        with replacing(_record(settings)) as draft:
            draft.touch(mode=0o600)
            draft.write_text(json.dumps({"format": FORMAT, **asdict(self)}))


def _record(settings: Settings) -> Path:
    """Machines with no scheduler may share a home."""
    machine = "" if settings.scheduler else f".{os.uname().nodename}"
    return submissions() / f"gpu_jupyter{machine}.json"


def serve(settings: Settings) -> int:
    """The job's command. It is in the env already."""
    job = os.environ["SLURM_JOB_ID"] if settings.scheduler else str(os.getpgrp())
    # Not in TMPDIR: a socket's path may have 107 bytes at most.
    server = Server(job, tempfile.mkdtemp(prefix="gpu_jupyter-", dir="/tmp"), secrets.token_hex(24))
    signal.signal(signal.SIGTERM, lambda *_: None)  # JupyterLab gets it too, and this cleans up.
    try:
        process = _start_lab(settings, server)
        while process.poll() is None and not os.path.exists(server.socket):
            time.sleep(0.1)
        if process.returncode is None:
            server.write(settings)
        return process.wait()
    finally:
        if Server.read(settings) == server:
            _record(settings).unlink()
        shutil.rmtree(server.folder)


def _start_lab(settings: Settings, server: Server) -> subprocess.Popen[bytes]:
    folder = Path(server.folder)
    (folder / "token").write_text(server.token)
    kernels.write(settings, kernels.with_ipykernel(settings), folder)
    env = {name: value for name, value in os.environ.items() if name != "JUPYTER_TOKEN"} | {
        "JUPYTER_TOKEN_FILE": f"{folder}/token",
        "JUPYTER_RUNTIME_DIR": f"{folder}/runtime",
        "JUPYTER_PATH": ":".join(filter(None, [str(folder), os.environ.get("JUPYTER_PATH")])),
    }
    options = [f"--ServerApp.sock={server.socket}", "--ServerApp.sock_mode=0600", "--no-browser"]
    options += ["--ServerApp.port=8888"]  # the default: any other in a user's config is an error
    options += ["--KernelManager.transport=ipc"]  # all of a node's users could read a kernel's port
    return subprocess.Popen([env["GPU_PY"], "-m", "jupyterlab", *options], env=env)


def answer(path: str) -> None:
    """One connection, on stdin and stdout."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(path)
        relay(connection)
