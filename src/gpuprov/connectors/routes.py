"""The way to a shell on each node of a site."""

import shlex
import shutil
from dataclasses import replace
from functools import cached_property

from gpuprov.connectors.channel import Process, UnreachableError
from gpuprov.connectors.destination import SHELL_SECONDS, Destination, Transport
from gpuprov.connectors.openssh import OpenSsh
from gpuprov.connectors.session import Session
from gpuprov.site import Site
from gpuprov.site.nodes import LOCAL


class Routes:
    def __init__(self, site: Site, account: Destination) -> None:
        """`account` has any user, port and key to use for every node."""
        self._site = site
        self._account = account
        self.login = next(iter(site.login_nodes), None)
        via = site.connection.via
        self._lacks_ssh = via != "paramiko" and not shutil.which("ssh")
        self._transport: Transport = OpenSsh(site.connection)
        if via == "paramiko" or self._lacks_ssh:
            from gpuprov.connectors.paramiko import Paramiko  # Slow to import.

            self._transport = Paramiko(site.connection)

    def open(self, node: str) -> Session:
        """Raises UnreachableError."""
        if self._is_here(node):
            return Session(Process(["sh", "-c", "cd; exec sh"]), SHELL_SECONDS)
        if self._lacks_ssh and self._site.connection.via == "openssh":
            raise UnreachableError("this machine has no ssh. Install it, or connect via paramiko.")
        is_login = node in self._site.login_nodes
        return self._transport.open(self._destination(node), is_login=is_login)

    def ssh_from_login(self, node: str) -> str:
        """The login node's own command for a shell on a node."""
        timeout = f"ConnectTimeout={self._site.connection.timeout}"
        options = f"-T -x -a -o BatchMode=yes -o ControlMaster=no -o {timeout}"
        return f"exec ssh {options} -- {shlex.quote(self._hostname(node))} exec sh"

    def close(self) -> None:
        self._transport.close()

    def _hostname(self, node: str) -> str:
        is_login = node in self._site.login_nodes
        return node if is_login else self._site.connection.hostname.format(node=node)

    def _destination(self, node: str) -> Destination:
        behind = None if node in self._site.login_nodes else self._jump
        return replace(self._account, host=self._hostname(node), behind=behind, is_node=True)

    @cached_property
    def _jump(self) -> Destination | None:
        if jump := self._site.connection.jump:
            return None if jump == "none" else Destination.parse(jump)
        return (
            self._destination(self.login) if self.login and not self._is_here(self.login) else None
        )

    def _is_here(self, node: str) -> bool:
        if node == LOCAL:
            return True
        if node != self.login:
            return False
        if (stated := self._site.connection.on_login) is not None:
            return stated
        return self._transport.settings(self._destination(node)).is_this_machine
