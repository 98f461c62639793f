"""A loopback port that ssh can forward to, and that lets in its owner alone.

Not a Unix socket: a login node with PermitOpen forwards to none, and neither does PuTTY.
"""

import os
import select
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from gpuprov.node.commands import CommandError
from gpuprov.slurm.pace import LONGEST_PAUSE_SECONDS

HOST = "127.0.0.1"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return int(probe.getsockname()[1])


def serve(
    port: int, command: Sequence[str], env: Mapping[str, str], is_running: Callable[[], bool]
) -> None:
    """Starts the command for each connection, until the job ends or the user's ssh does."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise CommandError(
            f"port {port}: {os.strerror(error.errno or 0)}. For another, run: gpu_jupyter status"
        ) from None
    print("JupyterLab can be reached until you press Ctrl-C, which leaves the job running.")
    events, checked = select.poll(), time.monotonic()
    events.register(listener, select.POLLIN)
    events.register(sys.stdout, 0)  # reports only that its reader has gone
    while sys.stdout.fileno() not in (ready := dict(events.poll(LONGEST_PAUSE_SECONDS * 1000))):
        if ready:
            connection, peer = listener.accept()
            with connection:
                if _owner(peer, (HOST, port)) == os.getuid():
                    descriptor = connection.fileno()
                    subprocess.Popen(command, stdin=descriptor, stdout=descriptor, env=env)
        if time.monotonic() - checked >= LONGEST_PAUSE_SECONDS:
            if not is_running():
                raise CommandError("the job has ended")
            checked = time.monotonic()


def _owner(peer: tuple[str, int], own: tuple[str, int]) -> int | None:
    """The user at the other end, from the kernel's table. sshd forwards as the user."""
    ends = [
        f"{int.from_bytes(socket.inet_aton(host), sys.byteorder):08X}:{port:04X}"
        for host, port in (peer, own)
    ]
    rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    return next((int(row[7]) for row in rows if row[1:3] == ends), None)
