"""A pyinfra host, as the node that resources read and change."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Self

from pyinfra import logger
from pyinfra.api import Host

from gpuprov.connectors.probe_cache import ProbeCache
from gpuprov.connectors.shell import Shell
from gpuprov.probe.frame import SUDO_REFUSED, Readings, Section
from gpuprov.probe.state import NodeState
from gpuprov.pyinfra_internals import Arguments, clear_askpass_cache, operation_scripts
from gpuprov.resources import Node

_AS_ROOT = {"_sudo": True, "_sudo_user": None}
_UID = Section("uid", "id -u")


@dataclass
class HostNode(Node):
    host: Host
    arguments: Arguments = field(default_factory=dict)
    find_peer: Callable[[str], Host | None] = lambda _name: None

    def __post_init__(self) -> None:
        self.name, self.ssh_key = self.host.name, self.host.data.get("ssh_key")
        self.is_executing = self.host.state.is_executing
        self.cache = ProbeCache.of(self.host)

    def read(self, sections: Sequence[Section], fresh: bool = False) -> Readings:
        readings = dict(self.cache.read(self.arguments, sections, fresh))
        if refused := [s for s in sections if readings[s.name].exit_code == SUDO_REFUSED]:
            readings |= self.cache.read({**self.arguments, **_AS_ROOT}, refused, fresh)
        return readings

    def hardware(self) -> NodeState:
        return self.cache.hardware(self.arguments)

    def peer(self, name: str) -> Self | None:
        host = self.find_peer(name)
        return replace(self, host=host) if host else None

    def has_failed(self, name: str) -> bool:
        return self.host.inventory.hosts.get(name) in self.host.state.failed_hosts

    def run(self, script: str, timeout: int | None = None, as_root: bool = False) -> list[str]:
        return Shell(self.host, self._as_root() if as_root else self.arguments).run(script, timeout)

    def upload(self, source: Path | IO[bytes], destination: str) -> None:
        Shell(self.host, self.arguments).upload(source, destination)

    def operation_scripts(self) -> AbstractContextManager[Callable[..., str]]:
        return operation_scripts(self.host, self._as_root())

    def forget_boot(self) -> None:
        """A reboot may have emptied /tmp, where pyinfra keeps its helper for sudo's password."""
        clear_askpass_cache(self.host)

    def log(self, message: str) -> None:
        self.host.log(message)

    def warn(self, message: str) -> None:
        if self.is_news(message):
            self.host.log_styled(message, fg="yellow", log_func=logger.warning)

    def log_error(self, message: str) -> None:
        for line in message.splitlines():
            self.host.log_styled(line, fg="red", log_func=logger.error)

    def is_news(self, message: str) -> bool:
        """True once for each message. pyinfra runs an operation twice: to plan, and to execute."""
        said = self.host.connector_data.setdefault("gpuprov_said", set())
        is_new = message not in said
        said.add(message)
        return is_new

    def _as_root(self) -> Arguments:
        """A node where gpuprov logs in as root need not have sudo."""
        if self.reading(_UID).text.strip() == "0":
            return self.arguments
        return {**self.arguments, **_AS_ROOT}
