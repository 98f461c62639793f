"""Keeping a second admin out of a rollout, with a lock that the first keeps alive."""

import getpass
import os
import re
import shlex
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from gpuprov.concurrency import in_background, in_parallel
from gpuprov.errors import RemoteError
from gpuprov.node import script
from gpuprov.site import Site
from gpuprov.workflows.maintenance.errors import PausedError
from gpuprov.workflows.verify.verification import Reach

_HEARTBEAT_SECONDS = 5
_SECONDS = 30
_AT_ONCE = 32


@dataclass(frozen=True)
class Place:
    node: str
    lock: str
    as_root: bool


def places(site: Site, reach: Reach, nodes: Sequence[str]) -> list[Place]:
    """Under the shared root, or where there is none, on each of the nodes."""
    for name in (*site.login_nodes, *site.class_of) if site.is_shared else ():
        with suppress(RemoteError):
            if reach(name).run(f"[ ! -f {site.root}/.gpuprov ] || echo set up", _SECONDS):
                return [Place(name, f"{site.root}/state/rollout.lock", as_root=False)]
            break
    return list(map(on_node, nodes))


def on_node(name: str) -> Place:
    return Place(name, "/var/lib/gpuprov/rollout.lock", as_root=True)


class Lease:
    def __init__(self, reach: Reach, at: Sequence[Place], say: Callable[[str], None]) -> None:
        self._reach, self._places, self._say = reach, at, say
        self._me = _identity(os.getpid())
        self._dead: set[str] = set()
        self._taken: list[Place] = []
        self._taken_by = ""

    @contextmanager
    def held(self) -> Iterator[None]:
        """Raises PausedError."""
        try:
            with in_background(self._keep_alive):
                for place in self._places:  # In order, so that of two admins one gets them all.
                    self._take(place)
                yield
        finally:
            in_parallel(self._release, self._taken, _AT_ONCE)

    def require_free(self, *at: Place) -> None:
        for place in at:
            self._acquire(place, "")

    def confirm(self) -> None:
        """After a long silence of this controller's, another may have taken over."""
        self._renew()
        if self._taken_by:
            raise PausedError(f"{_describe(self._taken_by)} has taken this rollout over.")

    def _take(self, place: Place) -> None:
        """A node that does not answer may be rebooting. Its lock is taken when it is back."""
        try:
            if not self._may_be_rebooting(place):
                self._acquire(place, self._me)
        except RemoteError as error:
            if not self._may_be_rebooting(place):
                raise PausedError(f"{place.node}: the lock cannot be taken: {error}") from None
        self._taken.append(place)

    def _may_be_rebooting(self, place: Place) -> bool:
        with suppress(RemoteError):
            return place.as_root and not self._reach(place.node).run("echo yes", _SECONDS)
        return True

    def _is_dead(self, holder: str) -> bool:
        return holder in self._dead or _died_here(holder)

    def _acquire(self, place: Place, me: str) -> None:
        """Only changes of the heartbeat count, so no two clocks need to agree."""
        stale_after = int(os.environ.get("GPUPROV_LOCK_STALE_SECONDS") or 60)
        first, since, dead = "", time.monotonic(), ""
        while (seen := self._ask(place, me, dead)) and seen.split()[0] != self._me:
            holder, silent = seen.split()[0], time.monotonic() - since
            if first and seen != first:
                raise PausedError(f"{_describe(holder)} is changing drivers. Wait for that to end.")
            if silent > 2 * stale_after + _SECONDS:
                raise PausedError(f"{place.lock} on {place.node} cannot be taken over. Remove it.")
            if self._is_dead(holder) or silent > stale_after:
                self._dead.add(dead := holder)
            elif not first:
                self._say(f"{_describe(holder)} holds the lock. Waiting for a sign of life.")
            first = seen
            time.sleep(0.5)

    def _keep_alive(self) -> None:
        while not self._taken_by:
            time.sleep(_HEARTBEAT_SECONDS)
            self._renew()

    def _renew(self) -> None:
        def renew(place: Place) -> None:
            with suppress(RemoteError):  # It may be rebooting.
                holder = self._ask(place, self._me).partition(" ")[0]
                if holder and self._is_dead(holder):
                    self._ask(place, self._me, dead=holder)
                elif holder:
                    self._taken_by = holder

        in_parallel(renew, list(self._taken), _AT_ONCE)

    def _release(self, place: Place) -> None:
        lock, me = shlex.quote(place.lock), shlex.quote(self._me)
        with suppress(RemoteError):
            remove = f'[ "$(readlink {lock})" != {me} ] || rm -f {lock}'
            self._reach(place.node).run(remove, _SECONDS, place.as_root)

    def _ask(self, place: Place, me: str, dead: str = "") -> str:
        names = "install/lock.sh", Path(__file__).with_name("lease.sh")
        text = script(*names, lock=place.lock, me=me, dead=dead)
        return "".join(self._reach(place.node).run(text, _SECONDS, place.as_root))


def _identity(pid: int) -> str:
    return re.sub(r"[^\w.@:-]", "_", f"{getpass.getuser()}@{socket.gethostname()}:{pid}")


def _describe(holder: str) -> str:
    who, _, pid = holder.rpartition(":")
    return f"{who} (process {pid})"


def _died_here(holder: str) -> bool:
    pid = holder.rpartition(":")[2]
    if not pid.isdecimal() or holder != _identity(int(pid)):
        return False
    try:
        os.kill(int(pid), 0)
    except OSError:
        return True
    return False
