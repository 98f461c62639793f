"""Where ssh is to go, and what its two implementations have in common."""

import getpass
import re
import socket
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Protocol, Self

from gpuprov.connectors.session import Session

Settings = Mapping[str, list[str]]
"""What the user's ssh config says of a destination, by lower-case keyword."""

SHELL_SECONDS = 30
"""For a login to end in a shell, beyond the time to connect."""
KEEPALIVE_SECONDS = 15
LOOP = "the ssh config reaches it by a jump through itself"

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


class Transport(Protocol):
    def settings(self, destination: Destination) -> Settings: ...
    def open(self, destination: Destination, *, is_login: bool) -> Session: ...
    def close(self) -> None: ...


def first(settings: Settings, keyword: str) -> str:
    """A setting, or nothing where it is absent or `none`."""
    value = next(iter(settings.get(keyword, [])), "")
    return "" if value.lower() == "none" else value


def identity(settings: Settings) -> tuple[str, ...]:
    return tuple(first(settings, keyword) for keyword in ("user", "hostname", "port"))


def login_key(destination: Destination, settings: Settings) -> Hashable:
    """Equal for two names of one account on one server. An address is only so along one route."""
    proxied = destination.host if first(settings, "proxycommand") else None
    return identity(settings), first(settings, "proxyjump") or proxied or destination.behind


def inherits_account(destination: Destination, settings: Settings) -> bool:
    """A node that the ssh config does not route has the user and keys of the site's jump host."""
    return destination.is_node and not is_routed(settings)


def is_routed(settings: Settings) -> bool:
    return bool(first(settings, "proxyjump") or first(settings, "proxycommand"))


def jump_host(destination: Destination, settings: Settings) -> Destination | None:
    """The last hop before a destination. None if there is none, or an opaque ProxyCommand."""
    if not is_routed(settings):
        return destination.behind
    if old := _OLD_JUMP.fullmatch(first(settings, "proxycommand")):
        # paramiko has already filled in the target, and OpenSSH has not.
        target = re.sub(r"[][]", "", old[1] or old[4])
        if target in ("%h:%p", ":".join(identity(settings)[1:])):
            return Destination.parse(old[2] or old[3])
    hop = None
    for text in filter(None, first(settings, "proxyjump").split(",")):
        hop = Destination.parse(text, behind=hop)
    return hop


def inherited_user(destination: Destination, settings: Settings, jump: Settings) -> str:
    user = first(settings, "user")
    unstated = not destination.user and user == getpass.getuser()
    return first(jump, "user") if unstated and inherits_account(destination, settings) else user


def is_this_machine(settings: Settings) -> bool:
    hostname = socket.gethostname().lower()
    names = {hostname, hostname.partition(".")[0]} - {"localhost"}
    here = {(getpass.getuser(), name, "22") for name in names}
    return identity(settings) in here and not is_routed(settings)
