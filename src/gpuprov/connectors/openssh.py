"""Shells through the system's ssh, with the user's own config, agent and known hosts."""

import os
import shlex
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Hashable

from gevent.lock import RLock

from gpuprov.connectors.channel import Process, UnreachableError, output_of
from gpuprov.connectors.destination import (
    KEEPALIVE_SECONDS,
    LOOP,
    SHELL_SECONDS,
    Destination,
    Settings,
    first,
    inherited_user,
    inherits_account,
    jump_host,
    login_key,
)
from gpuprov.connectors.master import Master, can_prompt
from gpuprov.connectors.refusal import RefusedError
from gpuprov.connectors.session import Session
from gpuprov.site.connection import Connection

_PROMPT_SECONDS = 300
_MAX_SOCKET_FOLDER = 50
_KEYS = ("identityfile", "certificatefile")
_USED = {
    *("user", "hostname", "port", "proxyjump", "proxycommand", "remotecommand", *_KEYS),
    *("controlpath", "controlpersist", "controlmaster", "connecttimeout", "serveraliveinterval"),
}


class OpenSsh:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._settings: dict[Destination, Settings] = {}
        self._masters: dict[Hashable, Master | UnreachableError] = {}
        self._one_prompt_at_a_time = RLock()
        self._reading: defaultdict[Destination, RLock] = defaultdict(RLock)
        self._folder: str | None = None

    def settings(self, destination: Destination) -> Settings:
        with self._reading[destination]:
            if destination not in self._settings:
                stdout, stderr = output_of([*self._ssh(destination), "-G", "--", destination.host])
                settings = defaultdict(list)
                for keyword, _, value in (line.partition(" ") for line in stdout.splitlines()):
                    if keyword in _USED:
                        settings[keyword].append(value)
                if not settings:
                    raise UnreachableError(stderr.strip())
                self._settings[destination] = dict(settings)
        return self._settings[destination]

    def open(self, destination: Destination, *, is_login: bool) -> Session:
        settings = self.settings(destination)
        if not (is_login or login_key(destination, settings) in self._masters):
            alone = _options("BatchMode=yes", "ControlMaster=no")
            try:
                return self._shell(destination, [*self._routed(destination), *alone])
            except RefusedError as refusal:
                if not (refusal.a_prompt_may_help and can_prompt()):
                    raise
        shared = self._master(destination).client(*self._ssh(destination)[1:])
        return self._shell(destination, [*shared, *_options("ControlMaster=no")])

    def close(self) -> None:
        for master in reversed(self._masters.values()):
            if isinstance(master, Master):
                master.close()
        self._masters.clear()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder = None

    def _shell(self, destination: Destination, ssh: list[str]) -> Session:
        plain = _options("ClearAllForwardings=yes")
        if first(self.settings(destination), "remotecommand"):
            plain += _options("RemoteCommand=none")
        process = Process([*ssh, *plain, "-T", "-x", "--", destination.host, "exec sh"])
        try:
            return Session(process, self._connect_seconds(destination) + SHELL_SECONDS)
        except UnreachableError as error:
            raise RefusedError(destination.host, str(error)) from None

    def _master(self, destination: Destination) -> Master:
        """A login that failed is not tried again: that locks accounts, and repeats prompts."""
        key = login_key(destination, self.settings(destination))
        with self._one_prompt_at_a_time:
            master = self._masters.get(key)
            if master is None or (isinstance(master, Master) and not master.is_open):
                self._masters[key] = UnreachableError(LOOP)
                try:
                    master = self._log_in(destination)
                except UnreachableError as error:
                    master = RefusedError(destination.host, str(error))
                self._masters[key] = master
        if isinstance(master, UnreachableError):
            raise UnreachableError(*master.args)
        return master

    def _log_in(self, destination: Destination) -> Master:
        settings = self.settings(destination)
        master = Master(first(settings, "controlpath"))
        if master.path and master.is_open:
            return master
        # A user whose config keeps logins open wants this one kept too.
        persists = first(settings, "controlpersist") not in ("", "no")
        if master.path and persists and first(settings, "controlmaster") != "false":
            sharing = _options("ControlMaster=auto")
        else:
            master = Master(self._new_socket())
            sharing = ["-S", master.path, *_options("ControlMaster=yes", "ControlPersist=no")]
        ssh = [*self._routed(destination), *sharing, *_options("ClearAllForwardings=yes"), "-N"]
        master.start([*ssh, "--", destination.host], _PROMPT_SECONDS)
        return master

    def _routed(self, destination: Destination) -> list[str]:
        """An ssh command for a new connection. Its timeouts yield to the user's own."""
        settings = self.settings(destination)
        options = [f"ConnectTimeout={self._connect_seconds(destination)}"]
        if first(settings, "serveraliveinterval") in ("", "0"):
            options.append(f"ServerAliveInterval={KEEPALIVE_SECONDS}")
        if jump := jump_host(destination, settings):
            try:
                forward = self._master(jump).client("-F", os.devnull, "-W")
            except UnreachableError as error:
                raise UnreachableError(f"{error} (at the jump host {jump.host})") from None
            proxy = shlex.join(forward).replace("%", "%%")
            options.append(f"ProxyCommand={proxy} '[%h]:%p' jump")
            options.append(f'User="{inherited_user(destination, settings, self.settings(jump))}"')
            if inherits_account(destination, settings):
                options += _inherited_keys(settings, self.settings(jump))
        return [*self._ssh(destination), *_options(*options)]

    def _ssh(self, destination: Destination) -> list[str]:
        flags = {
            "-F": self._connection.ssh_config,
            "-l": destination.user,
            "-p": destination.port,
            "-i": destination.key,
        }
        return ["ssh", *(str(word) for pair in flags.items() if pair[1] for word in pair)]

    def _connect_seconds(self, destination: Destination) -> int:
        return int(first(self.settings(destination), "connecttimeout") or self._connection.timeout)

    def _new_socket(self) -> str:
        if not self._folder:
            # A socket's whole path must fit in about 100 bytes.
            fits = len(tempfile.gettempdir()) <= _MAX_SOCKET_FOLDER
            self._folder = tempfile.mkdtemp(prefix="gpuprov-", dir=None if fits else "/tmp")
        return os.path.join(self._folder, os.urandom(4).hex())


def _options(*options: str) -> list[str]:
    return [word for option in options for word in ("-o", option)]


def _inherited_keys(settings: Settings, jump: Settings) -> list[str]:
    """The jump host's keys, ahead of the node's own. Naming any drops ssh's default ones."""
    return [
        f'{keyword}="{path}"'
        for keyword in _KEYS
        if jump.get(keyword) != settings.get(keyword)
        for path in dict.fromkeys([*jump.get(keyword, []), *settings.get(keyword, [])])
    ]
