"""Starting and stopping the lab's processes.

One PID namespace holds them all, and each node has its own within it. The first process of each
takes orders from a FIFO; when it exits, the kernel ends the rest. No process id is ever stored.
"""

import fcntl
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from gpuprov.errors import GpuprovError
from gpuprov.lab.folder import Folder, remove
from gpuprov.site.nodes import fold

_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
_TIMEOUT_SECONDS = 300


def check_machine() -> None:
    """Raise an error that names what this machine lacks."""
    needed = ("unshare", "setsid", "mount", "pivot_root")
    if missing := [name for name in needed if not shutil.which(name, path=_PATH)]:
        raise GpuprovError(f"the lab needs Linux with util-linux. Missing: {', '.join(missing)}")
    trial = subprocess.run([*_unshare(), "true"], env={"PATH": _PATH}, capture_output=True)
    if trial.returncode:
        raise GpuprovError(
            f"the lab needs namespaces, which are refused here: {trial.stderr.decode().strip()}",
            "Run it as root outside a container, or allow user namespaces "
            "(sysctl user.max_user_namespaces, kernel.apparmor_restrict_unprivileged_userns).",
        )


def _unshare() -> list[str]:
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    return ["unshare", *user, "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]


class Machines:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._lock = folder.path / "running.lock"
        self._fifo = folder.common / "orders"
        self._log = folder.logs / "lab.log"
        self._lifeline: int | None = None

    @property
    def running(self) -> bool:
        if not self._lock.exists():
            return False
        with self._lock.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def start(self, port_guards: list[socket.socket], tied: bool) -> None:
        """Start the lab, with no node yet. If `tied`, it ends when this process does."""
        remove(self._fifo)
        os.mkfifo(self._fifo, 0o600)
        read_end, self._lifeline = os.pipe()
        with self._lock.open("w") as lock, self._log.open("w") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            subprocess.run(
                ["setsid", "--fork", *_unshare(), "sh", "common/bin/init", "tied" * tied],
                cwd=self._folder.path,
                env={"PATH": _PATH},
                stdin=read_end,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno(), *(guard.fileno() for guard in port_guards)],
                check=True,
            )
        os.close(read_end)
        self.wait(lambda: _send(self._fifo, ""), "the lab to start")

    def stop(self) -> None:
        while self.running:
            _send(self._fifo, "halt")
            time.sleep(0.02)
        if self._lifeline is not None:
            os.close(self._lifeline)
            self._lifeline = None

    def boot(self, nodes: Iterable[str]) -> None:
        off = [node for node in nodes if not self._order(node, "")]
        for node in off:
            self._pid_file(node).unlink(missing_ok=True)
            (self._folder.disk(node) / ".boot/failed").unlink(missing_ok=True)
            _send(self._fifo, f"resume {node}")
        for node in off:
            self.wait(self._pid_file(node).exists, f"{fold(off)} to boot", node)

    def run_installers(self, nodes: list[str]) -> None:
        """Boot nodes that have a script to run in place of their daemons, until they halt."""
        for node in nodes:
            for name in ("off", "failed"):
                remove(self._folder.disk(node) / ".boot" / name)
            _send(self._fifo, f"resume {node}")
        for node in nodes:
            self.wait(partial(self._has_ended_well, node), f"the packages of {node}", node)

    def is_on(self, node: str) -> bool:
        return self._order(node, "")

    def halt(self, node: str) -> None:
        if self._order(node, "halt"):
            halted = self._folder.disk(node) / ".boot/off"
            self.wait(halted.exists, f"{node} to halt")

    def set_sshd(self, node: str, on: bool) -> None:
        if self._pid_file(node).exists() != on and self._order(node, "sshd" if on else "no-sshd"):
            self.wait(lambda: self._pid_file(node).exists() == on, f"the sshd of {node}", node)

    def wait(self, done: Callable[[], object], what: str, node: str = "") -> None:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not done():
            failed = node and (self._folder.disk(node) / ".boot/failed").exists()
            if failed or not self.running or time.monotonic() > deadline:
                last_lines = self._log.read_text(errors="replace").splitlines()[-10:]
                where = f"The logs are in {self._folder.logs}"
                raise GpuprovError(f"gave up waiting for {what}.", *last_lines, where)
            time.sleep(0.02)

    def _order(self, node: str, order: str) -> bool:
        """Returns whether the node is on. One that is rebooting itself is waited for."""
        rebooting = self._folder.disk(node) / ".boot/rebooting"
        self.wait(lambda: not rebooting.exists(), f"{node} to reboot")
        return _send(self._folder.disk(node) / ".boot/orders", order)

    def _has_ended_well(self, node: str) -> bool:
        marks = self._folder.disk(node) / ".boot"
        return (marks / "off").exists() and not (marks / "failed").exists()

    def _pid_file(self, node: str) -> Path:
        return self._folder.disk(node) / "run/sshd.pid"


def _send(fifo: Path, order: str) -> bool:
    """Returns whether a process was reading the FIFO."""
    try:
        with open(os.open(fifo, os.O_WRONLY | os.O_NONBLOCK), "w") as pipe:
            pipe.write(f"{order}\n")
    except OSError:
        return False
    return True
