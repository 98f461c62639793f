"""An ssh destination and its settings, for both OpenSSH and paramiko."""

import getpass
import re
import socket
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Protocol, Self

from gpuprov.connectors.session import Session

SHELL_SECONDS = 30
"""How long a shell may take to start, once connected."""
KEEPALIVE_SECONDS = 15

# How a jump was written before ProxyJump existed.
_OLD_JUMP = re.compile(r"(?:exec )?ssh (?:-[qT] )*(?:-W (\S+) (\w[\w@.-]*)|(\w[\w@.-]*) -W (\S+))")


@dataclass(frozen=True)
class Destination:
    host: str
    user: str | None = None
    port: str | None = None
    key: str | None = None
    behind: "Destination | None" = None
    """The jump host, unless the ssh config names one."""
    is_node: bool = False

    @classmethod
    def parse(cls, text: str, behind: "Destination | None" = None) -> Self:
        """From ssh's [USER@]HOST[:PORT]."""
        user, _, address = text.removeprefix("ssh://").rpartition("@")
        match = re.fullmatch(r"\[?(.+?)\]?(?::(\d+))?", address)
        host, port = match.groups() if match else (address, None)
        return cls(host, user or None, port, behind=behind)


@dataclass(frozen=True)
class Settings:
    """What the user's ssh config says about a destination."""

    destination: Destination
    values: Mapping[str, list[str]]
    """By lower-case keyword."""

    def __getitem__(self, keyword: str) -> str:
        """The first value. It is empty if the keyword is unset or `none`."""
        value = next(iter(self.values.get(keyword, [])), "")
        return "" if value.lower() == "none" else value

    @property
    def account(self) -> tuple[str, str, str]:
        return self["user"], self["hostname"], self["port"]

    @property
    def login_key(self) -> Hashable:
        """Equal for two aliases of one account on one server, if they take the same route."""
        proxied = self.destination.host if self["proxycommand"] else None
        return self.account, self["proxyjump"] or proxied or self.destination.behind

    @property
    def has_proxy(self) -> bool:
        return bool(self["proxyjump"] or self["proxycommand"])

    @property
    def inherits_account(self) -> bool:
        """A node with no proxy in the ssh config takes its jump host's user and keys."""
        return self.destination.is_node and not self.has_proxy

    @property
    def jump_host(self) -> Destination | None:
        """The last hop on the way. None if there is none, or if a ProxyCommand hides it."""
        if not self.has_proxy:
            return self.destination.behind
        if old := _OLD_JUMP.fullmatch(self["proxycommand"]):
            # paramiko has already filled in the target, and OpenSSH has not.
            target = re.sub(r"[][]", "", old[1] or old[4])
            if target in ("%h:%p", f"{self['hostname']}:{self['port']}"):
                return Destination.parse(old[2] or old[3])
        hop = None
        for text in filter(None, self["proxyjump"].split(",")):
            hop = Destination.parse(text, behind=hop)
        return hop

    @property
    def is_this_machine(self) -> bool:
        hostname = socket.gethostname().lower()
        names = {hostname, hostname.partition(".")[0]} - {"localhost"}
        here = {(getpass.getuser(), name, "22") for name in names}
        return self.account in here and not self.has_proxy

    def user_behind(self, jump: Self) -> str:
        is_default = not self.destination.user and self["user"] == getpass.getuser()
        return jump["user"] if is_default and self.inherits_account else self["user"]


class Transport(Protocol):
    def settings(self, destination: Destination) -> Settings: ...
    def open(self, destination: Destination, *, is_login: bool) -> Session: ...
    def close(self) -> None: ...
