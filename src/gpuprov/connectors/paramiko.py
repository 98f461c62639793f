"""Shells through paramiko, for a controller without OpenSSH."""

import getpass
import logging
import os
import socket
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

import paramiko
from gevent.lock import RLock

from gpuprov.connectors.channel import UnreachableError
from gpuprov.connectors.destination import KEEPALIVE_SECONDS, SHELL_SECONDS, Destination, Settings
from gpuprov.connectors.known_hosts import known_keys
from gpuprov.connectors.refusal import JUMP_LOOP, KEY_CHANGED, KEY_UNKNOWN, FailedLoginError
from gpuprov.connectors.session import Session
from gpuprov.pyinfra_internals import get_ssh_config
from gpuprov.site.connection import Connection

_ERRORS = (OSError, EOFError, paramiko.SSHException)
_KNOWN_HOSTS = {
    "userknownhostsfile": "~/.ssh/known_hosts",
    "globalknownhostsfile": "/etc/ssh/ssh_known_hosts",
}

# Otherwise each failed connection also prints a traceback.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class Paramiko:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._clients: dict[Hashable, paramiko.SSHClient | UnreachableError] = {}
        self._connecting: defaultdict[Hashable, RLock] = defaultdict(RLock)

    def settings(self, destination: Destination) -> Settings:
        path = self._connection.ssh_config
        if path and not path.is_file():
            raise UnreachableError(f"{path}: No such file or directory")
        config = get_ssh_config(str(path) if path else None)
        found = {"hostname": destination.host, "user": getpass.getuser(), "port": "22"}
        found |= config.lookup(destination.host) if config else {}
        overrides = {
            "user": destination.user,
            "port": destination.port,
            "identityfile": destination.key,
        }
        found |= {keyword: value for keyword, value in overrides.items() if value}
        values = {k: v if isinstance(v, list) else [v] for k, v in found.items() if v}
        return Settings(destination, values)

    def open(self, destination: Destination, *, is_login: bool) -> Session:
        client = (self._shared if is_login else self._connect)(self.settings(destination))
        try:
            channel = _transport(client).open_session(timeout=SHELL_SECONDS)
            channel.exec_command("exec sh")
        except _ERRORS as error:
            if not is_login:
                client.close()
            raise UnreachableError(f"no shell could be opened: {error}") from None
        return Session(_Shell(channel, None if is_login else client), SHELL_SECONDS)

    def close(self) -> None:
        for client in reversed(self._clients.values()):
            if isinstance(client, paramiko.SSHClient):
                with suppress(*_ERRORS):
                    client.close()
        self._clients.clear()

    def _shared(self, settings: Settings) -> paramiko.SSHClient:
        key = settings.login_key
        with self._connecting[key]:
            client = self._clients.get(key)
            if isinstance(client, FailedLoginError) and client.has_expired:
                client = None
            if isinstance(client, UnreachableError):
                raise UnreachableError(*client.args)
            if not (client and _transport(client).is_active()):
                self._clients[key] = UnreachableError(JUMP_LOOP)
                try:
                    client = self._clients[key] = self._connect(settings)
                except UnreachableError as error:
                    self._clients[key] = FailedLoginError(error)
                    raise
            return client

    def _connect(self, settings: Settings) -> paramiko.SSHClient:
        client = paramiko.SSHClient()
        try:
            self._log_in(client, settings)
        except _ERRORS as error:
            client.close()
            raise UnreachableError(_explain(settings.destination.host, error)) from None
        return client

    def _log_in(self, client: paramiko.SSHClient, settings: Settings) -> None:
        user, hostname, port = settings.account
        keys = settings.values.get("identityfile", [])
        seconds = int(settings["connecttimeout"] or self._connection.timeout)
        stream: Any
        if jump := settings.jump_host:
            try:
                gateway = _transport(self._shared(self.settings(jump)))
            except UnreachableError as error:
                raise UnreachableError(f"{error} (at the jump host {jump.host})") from None
            user = settings.user_behind(self.settings(jump))
            if settings.inherits_account:
                keys = [*self.settings(jump).values.get("identityfile", []), *keys]
            target = (hostname, int(port))
            stream = gateway.open_channel("direct-tcpip", target, ("", 0), timeout=seconds)
        elif command := settings["proxycommand"]:
            stream = paramiko.ProxyCommand(command)
        else:
            stream = socket.create_connection((hostname, int(port)), seconds)
            # Without this, each small request waits about 40 ms for the last one's ACK.
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        name = settings["hostkeyalias"] or (hostname if port == "22" else f"[{hostname}]:{port}")
        files = [settings[k] or default for k, default in _KNOWN_HOSTS.items()]
        for key in known_keys(name, " ".join(files).split()):
            client.get_host_keys().add(name, key.get_name(), key)
        key_files: Any = [path for path in map(os.path.expanduser, keys) if os.path.isfile(path)]
        client.connect(
            name,
            sock=stream,
            username=user,
            key_filename=key_files or None,
            look_for_keys=not keys,
            timeout=seconds + SHELL_SECONDS,
            banner_timeout=seconds,
        )
        _transport(client).set_keepalive(KEEPALIVE_SECONDS)


class _Shell:
    """A channel, and the connection to close with it."""

    def __init__(self, channel: paramiko.Channel, connection: paramiko.SSHClient | None) -> None:
        self.sendall = channel.sendall
        self.recv = channel.recv
        self.recv_stderr = channel.recv_stderr
        self._channel = channel
        self._parts: list[Any] = [channel, *([connection] if connection else [])]

    def has_ended(self) -> bool:
        return bool(self._channel.closed or self._channel.eof_received)

    def close(self) -> None:
        for part in self._parts:
            with suppress(*_ERRORS):
                part.close()


def _transport(client: paramiko.SSHClient) -> paramiko.Transport:
    transport = client.get_transport()
    assert transport
    return transport


def _explain(host: str, error: Exception) -> str:
    if isinstance(error, paramiko.BadHostKeyException):
        return KEY_CHANGED.format(host=host)
    if "not found in known_hosts" in str(error):
        return KEY_UNKNOWN.format(host=host)
    if "protocol banner" in str(error):
        return "it did not answer in time, or hung up"
    if isinstance(error, paramiko.ChannelException):
        return f"the jump host could not connect to it: {error.text}"
    return str(error) or "the connection closed"
