"""JupyterLab inside a job, and the way to it from the login node.

It opens no port. It listens on a Unix socket in a private folder, and so do its kernels.
"""

import json
import os
import secrets
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from gpuprov.node.atomic import replacing
from gpuprov.node.commands import CommandError, kernels
from gpuprov.node.commands.relay import relay
from gpuprov.node.commands.settings import Settings, submissions
from gpuprov.node.layout import FORMAT

_JOB_CHECK_SECONDS = 60


@dataclass(frozen=True)
class Server:
    job: str
    """Slurm's id, or else that of the job's process group."""
    folder: str
    token: str

    @property
    def socket(self) -> str:
        return f"{self.folder}/lab"

    @property
    def entrance(self) -> str:
        """On the login node, while `gpu_jupyter connect` runs there."""
        return f"{self.folder}/entrance"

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
    # Not in TMPDIR: a socket's path may have 107 bytes, and the login node uses the same one.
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


def open_entrance(
    server: Server, step: Sequence[str], env: Mapping[str, str], is_running: Callable[[], bool]
) -> None:
    """Starts `step` for each connection, until the job ends or the user's ssh does."""
    folder, entrance = Path(server.folder), Path(server.entrance)
    folder.mkdir(mode=0o700, exist_ok=True)
    if (status := folder.lstat()).st_uid != os.getuid() or status.st_mode & 0o077:
        raise CommandError(f"{folder} is not yours alone. Stop the job, and start another.")
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    entrance.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(server.entrance)
        own = entrance.stat().st_ino
        try:
            listener.listen()
            print("JupyterLab can be reached until you press Ctrl-C, which leaves the job running.")
            _accept(listener, step, env, is_running)
        finally:
            with suppress(OSError):
                if entrance.stat().st_ino == own:  # A later `connect` may have taken over.
                    entrance.unlink()
                    folder.rmdir()


def _accept(
    listener: socket.socket,
    step: Sequence[str],
    env: Mapping[str, str],
    is_running: Callable[[], bool],
) -> None:
    events, checked = select.poll(), time.monotonic()
    events.register(listener, select.POLLIN)
    events.register(sys.stdout, 0)  # reports only that its reader has gone
    while True:
        ready = dict(events.poll(_JOB_CHECK_SECONDS * 1000))
        if sys.stdout.fileno() in ready:
            return
        if ready:
            with listener.accept()[0] as connection:
                subprocess.Popen(
                    step, stdin=connection.fileno(), stdout=connection.fileno(), env=env
                )
        if time.monotonic() - checked >= _JOB_CHECK_SECONDS:
            if not is_running():
                raise CommandError("the job has ended")
            checked = time.monotonic()
