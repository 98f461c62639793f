"""Where ssh is to go, and what its two implementations have in common."""

import getpass
import re
import socket
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol, Self

from gpuprov.connectors.session import Session

Settings = Mapping[str, list[str]]
"""What the user's ssh config says of a destination, by lower-case keyword."""

SHELL_SECONDS = 30
"""For a login to end in a shell, beyond the time to connect."""
KEEPALIVE_SECONDS = 15

# How a jump was written before ProxyJump existed.
_OLD_JUMP = re.compile(
    r"(?:exec )?ssh (?:-[qT] )*(?:-W \[?%h\]?:%p ([\w@.-]+)|([\w@.-]+) -W \[?%h\]?:%p)"
)


@dataclass(frozen=True)
class Destination:
    host: str
    user: str | None = None
    port: str | None = None
    key: str | None = None
    behind: "Destination | None" = None
    """The jump host, unless the ssh config names one."""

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
    """Equal for two names of one account on one server."""
    return tuple(first(settings, keyword) for keyword in ("user", "hostname", "port"))


def is_routed(settings: Settings) -> bool:
    return bool(first(settings, "proxyjump") or first(settings, "proxycommand"))


def jump_host(destination: Destination, settings: Settings) -> Destination | None:
    """The last hop before a destination. None if there is none, or an opaque ProxyCommand."""
    if not is_routed(settings):
        return destination.behind
    if old := _OLD_JUMP.fullmatch(first(settings, "proxycommand")):
        return Destination.parse(old[1] or old[2])
    hop = None
    for text in filter(None, first(settings, "proxyjump").split(",")):
        hop = Destination.parse(text, behind=hop)
    return hop


def inherited_user(destination: Destination, settings: Settings, jump: Settings) -> str:
    """A node that the ssh config says nothing of has the account of the site's jump host."""
    user = first(settings, "user")
    unstated = not (destination.user or is_routed(settings)) and user == getpass.getuser()
    return first(jump, "user") if unstated else user


def is_this_machine(settings: Settings) -> bool:
    hostname = socket.gethostname().lower()
    names = {hostname, hostname.partition(".")[0]} - {"localhost"}
    here = {(getpass.getuser(), name, "22") for name in names}
    return identity(settings) in here and not is_routed(settings)
