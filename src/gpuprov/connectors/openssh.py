"""Shells through the system's ssh, with the user's own config, agent and known hosts."""

import os
import shlex
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Hashable, Mapping

from gevent.lock import RLock

from gpuprov.connectors.channel import Process, UnreachableError, output_of
from gpuprov.connectors.destination import KEEPALIVE_SECONDS, SHELL_SECONDS, Destination, Settings
from gpuprov.connectors.master import Master, can_prompt
from gpuprov.connectors.refusal import JUMP_LOOP, FailedLoginError, RefusedError
from gpuprov.connectors.session import Session
from gpuprov.site.connection import Connection

_PROMPT_SECONDS = 300
_MAX_SOCKET_FOLDER = 50
_NO_FORWARDINGS = ("-o", "ClearAllForwardings=yes")
_KEYS = ("identityfile", "certificatefile")
_KEYWORDS = {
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
                    if keyword in _KEYWORDS:
                        settings[keyword].append(value)
                if not settings:
                    raise UnreachableError(stderr.strip())
                self._settings[destination] = Settings(destination, dict(settings))
        return self._settings[destination]

    def open(self, destination: Destination, *, is_login: bool) -> Session:
        settings = self.settings(destination)
        if not (is_login or settings.login_key in self._masters):
            unshared = _options("BatchMode=yes", "ControlMaster=no")
            try:
                return self._shell(settings, [*self._new_connection(settings), *unshared])
            except RefusedError as refusal:
                if not (refusal.needs_prompt and can_prompt()):
                    raise
        shared = self._master(settings).client(*self._ssh(destination)[1:])
        return self._shell(settings, [*shared, *_options("ControlMaster=no")])

    def close(self) -> None:
        for master in reversed(self._masters.values()):
            if isinstance(master, Master):
                master.close()
        self._masters.clear()
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder = None

    def _shell(self, settings: Settings, ssh: list[str]) -> Session:
        options = _options("RemoteCommand=none") if settings["remotecommand"] else []
        host = settings.destination.host
        process = Process([*ssh, *options, *_NO_FORWARDINGS, "-T", "-x", "--", host, "exec sh"])
        try:
            return Session(process, self._connect_seconds(settings) + SHELL_SECONDS)
        except UnreachableError as error:
            raise RefusedError(host, str(error)) from None

    def _master(self, settings: Settings) -> Master:
        key = settings.login_key
        with self._one_prompt_at_a_time:
            master = self._masters.get(key)
            has_expired = isinstance(master, FailedLoginError) and master.has_expired
            if master is None or has_expired or (isinstance(master, Master) and not master.is_open):
                self._masters[key] = UnreachableError(JUMP_LOOP)
                try:
                    master = self._log_in(settings)
                except UnreachableError as error:
                    master = FailedLoginError(RefusedError(settings.destination.host, str(error)))
                self._masters[key] = master
        if isinstance(master, UnreachableError):
            raise UnreachableError(*master.args)
        return master

    def _log_in(self, settings: Settings) -> Master:
        master = Master(settings["controlpath"])
        if master.path and master.is_open:
            return master
        # A user whose config keeps logins open wants this one kept too.
        persists = settings["controlpersist"] not in ("", "no")
        if master.path and persists and settings["controlmaster"] != "false":
            sharing = _options("ControlMaster=auto")
        else:
            master = Master(self._new_socket())
            sharing = ["-S", master.path, *_options("ControlMaster=yes", "ControlPersist=no")]
        ssh = [*self._new_connection(settings), *sharing, "-N", *_NO_FORWARDINGS]
        master.start([*ssh, "--", settings.destination.host], _PROMPT_SECONDS)
        return master

    def _new_connection(self, settings: Settings) -> list[str]:
        """An ssh command for a new connection. Timeouts in the user's config take precedence."""
        options = [f"ConnectTimeout={self._connect_seconds(settings)}"]
        if settings["serveraliveinterval"] in ("", "0"):
            options.append(f"ServerAliveInterval={KEEPALIVE_SECONDS}")
        if jump := settings.jump_host:
            try:
                forward = self._master(self.settings(jump)).client("-F", os.devnull, "-W")
            except UnreachableError as error:
                raise UnreachableError(f"{error} (at the jump host {jump.host})") from None
            proxy = shlex.join(forward).replace("%", "%%")
            options.append(f"ProxyCommand={proxy} '[%h]:%p' jump")
            options.append(f'User="{settings.user_behind(self.settings(jump))}"')
            if settings.inherits_account:
                options += _inherited_keys(settings.values, self.settings(jump).values)
        return [*self._ssh(settings.destination), *_options(*options)]

    def _ssh(self, destination: Destination) -> list[str]:
        flags = {
            "-F": self._connection.ssh_config,
            "-l": destination.user,
            "-p": destination.port,
            "-i": destination.key,
        }
        return ["ssh", *(str(word) for pair in flags.items() if pair[1] for word in pair)]

    def _connect_seconds(self, settings: Settings) -> int:
        return int(settings["connecttimeout"] or self._connection.timeout)

    def _new_socket(self) -> str:
        if not self._folder:
            # A socket's whole path must fit in about 100 bytes.
            fits = len(tempfile.gettempdir()) <= _MAX_SOCKET_FOLDER
            self._folder = tempfile.mkdtemp(prefix="gpuprov-", dir=None if fits else "/tmp")
        return os.path.join(self._folder, os.urandom(4).hex())


def _options(*options: str) -> list[str]:
    return [word for option in options for word in ("-o", option)]


def _inherited_keys(own: Mapping[str, list[str]], jump: Mapping[str, list[str]]) -> list[str]:
    """The jump host's keys, ahead of the node's own. Naming a key turns off ssh's defaults."""
    return [
        f'{keyword}="{path}"'
        for keyword in _KEYS
        if jump.get(keyword) != own.get(keyword)
        for path in dict.fromkeys([*jump.get(keyword, []), *own.get(keyword, [])])
    ]
