"""A pool of shells on one node, within sshd's session limit and the limit on open files."""

import resource
from collections.abc import Callable
from contextlib import suppress

from gevent.event import Event
from gevent.lock import Semaphore

from gpuprov.connectors.channel import UnreachableError
from gpuprov.connectors.session import Command, Session

# A stock sshd allows 10 sessions on a connection. The user's own terminals may share it.
_SESSIONS_PER_NODE = 8
# Each shell behind a jump host also holds one of that sshd's files, of which it often has 1024.
_MAX_IDLE = 600
_FILES_PER_SESSION = 4
_WANTED_FILES = 8192


class Allowance:
    """How many shells all pools together may have, given the limit on open files."""

    def __init__(self) -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_FILES)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
                soft = wanted
        sessions = (soft if soft > 0 else wanted) // _FILES_PER_SESSION
        self.busy = Semaphore(max(1, sessions // 4))
        self.idle = min(_MAX_IDLE, sessions // 2)
        """How many more idle shells may stay open. Any others are closed after use."""


class Pool:
    def __init__(self, open_session: Callable[[], Session], allowance: Allowance) -> None:
        self._open_session = open_session
        self._allowance = allowance
        self._idle: list[Session] = []
        self._busy = 0
        self._limit = _SESSIONS_PER_NODE
        self._reached = False
        self._freed = Event()

    def connect(self) -> None:
        """Raises UnreachableError."""
        if not (self._reached and self._busy):
            with self._allowance.busy:
                self._release(self._acquire())

    def run(self, command: Command) -> int:
        with self._allowance.busy:
            session = self._acquire()
            try:
                status = session.run(command)
            except BaseException:
                self._discard(session)
                raise
            self._release(session)
        return status

    def close(self) -> None:
        idle, self._idle = self._idle, []
        self._allowance.idle += len(idle)
        for session in idle:
            session.close()

    def _acquire(self) -> Session:
        while True:
            # Until one shell has answered, the others wait: a dead node costs one attempt each.
            while not self._idle and self._busy >= (self._limit if self._reached else 1):
                self._freed.clear()
                self._freed.wait()
            self._busy += 1
            if self._idle:
                self._allowance.idle += 1
                session = self._idle.pop()
                if not session.has_ended:
                    return session
                self._discard(session)  # It disconnected while idle, so no command failed.
                continue
            try:
                session = self._open_session()
            except BaseException as error:
                self._free_slot()
                if not (isinstance(error, UnreachableError) and (self._busy or self._idle)):
                    raise
                self._limit = max(1, self._busy)  # The server allows no more than these.
                continue
            self._reached = True
            self._freed.set()
            return session

    def _release(self, session: Session) -> None:
        if self._allowance.idle > 0:
            self._allowance.idle -= 1
            self._idle.append(session)
            self._free_slot()
        else:
            self._discard(session)

    def _discard(self, session: Session) -> None:
        try:
            session.close()
        finally:
            self._free_slot()

    def _free_slot(self) -> None:
        self._busy -= 1
        self._freed.set()
