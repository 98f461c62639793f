"""Rebooting a node, and waiting until it is back."""

import socket
from pathlib import Path

from gpuprov.errors import GpuprovError, RemoteError
from gpuprov.resources import Node
from gpuprov.site.nodes import LOCAL
from gpuprov.workflows.maintenance.waiting import attempts
from gpuprov.workflows.verify.verification import Reach

_BOOT_ID = "/proc/sys/kernel/random/boot_id"
_ANSWER_SECONDS = 20
_START_UP_SECONDS = 300
_SLURMD_SECONDS = 120


class NotBackError(GpuprovError):
    pass


def is_controller(node: Node) -> bool:
    if node.name == LOCAL:
        return True
    boot_id = Path(_BOOT_ID).read_text().strip() if Path(_BOOT_ID).exists() else ""
    return node.run(f"uname -n; cat {_BOOT_ID}") == [socket.gethostname(), boot_id]


def wait_until_up(name: str, reach: Reach, seconds: int) -> None:
    """A node still answers for a while after it was told to reboot, but has the flag then."""
    cause = ""
    for _ in attempts(seconds):
        try:
            flag = "[ ! -e /run/gpuprov/rebooting ] || { echo it has not gone down; exit 1; }"
            reach(name).run(flag, _ANSWER_SECONDS)
            # sshd starts before the units that ready the GPUs have finished.
            starting = "systemctl is-system-running | grep -qE 'initializing|starting'"
            started = f'timeout {_START_UP_SECONDS} sh -c "while {starting}; do sleep 1; done" || :'
            reach(name).run(started, _START_UP_SECONDS + _ANSWER_SECONDS)
            return
        except RemoteError as error:
            cause = str(error).rpartition("\n")[2]
    raise NotBackError(f"it did not come back within {seconds} s ({cause}). Look at its console.")


def runs_slurmd(node: Node, seconds: int = _SLURMD_SECONDS) -> bool:
    look = "grep -sqx slurmd /proc/[0-9]*/comm && echo yes || :"
    return any(node.run(look, _ANSWER_SECONDS, as_root=True) for _ in attempts(seconds))
