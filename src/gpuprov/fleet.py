"""A site's nodes, for the commands that read them without a deploy."""

from gevent import monkey

monkey.patch_all()  # Before paramiko is imported, whose threads and sockets must yield.

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from gevent.pool import Pool
from pyinfra import logger
from pyinfra.api import Config, Host, Inventory, State
from pyinfra.connectors.local import LocalConnector
from pyinfra.connectors.util import remove_any_sudo_askpass_file

from gpuprov.connectors.connector import NodeConnector
from gpuprov.connectors.destination import SHELL_SECONDS
from gpuprov.connectors.fanout import AT_ONCE, Result
from gpuprov.connectors.run import run_of
from gpuprov.connectors.shell import RemoteError, Shell
from gpuprov.inventory import host_data, select
from gpuprov.probe.frame import Reading, Section, probe_script, read_answers
from gpuprov.probe.slurm import SlurmNode
from gpuprov.site import Site
from gpuprov.site.nodes import LOCAL


@dataclass(frozen=True)
class Unreached:
    reason: str
    skipped: bool = False
    """Slurm has it down, powered off or busy, so it is unchecked rather than at fault."""


Answer = dict[str, Reading] | Unreached


class Fleet:
    def __init__(self, site: Site, nodes: Sequence[str]) -> None:
        self.site = site
        self.nodes = tuple(nodes)
        """Those within the limit, in the site's order."""
        # Hosts are added on first use: pyinfra's time to make an inventory is quadratic.
        self._state = State()
        self._state.init(Inventory(([], host_data(site))), Config(PARALLEL=1))
        self._cluster = run_of(self._state, str(site.path)).cluster

    def slurm_nodes(self) -> dict[str, SlurmNode]:
        """As the login node first gave them. Empty without Slurm, or if it did not answer."""
        return self._cluster.slurm_nodes()

    def skip_reason(self, node: str) -> str | None:
        return self._cluster.skip_reason(node)

    def shell(self, node: str) -> Shell:
        """For any node of the site. Raises RemoteError if it is unreachable or skipped."""
        if reason := self.skip_reason(node):
            raise RemoteError(reason)
        if node != LOCAL:
            try:
                self._cluster.connect(node)
            except OSError as error:
                raise RemoteError(str(error)) from None
        return Shell(self._host(node))

    def probe(
        self,
        sections_for: Callable[[str], Sequence[Section]],
        progress: Callable[[str], object] | None = None,
        nodes: Sequence[str] | None = None,
        timeout: int | None = None,
    ) -> dict[str, Answer]:
        """One round trip to each node. `progress` is given each node's name as it is done."""
        seconds = timeout or self.site.probe_timeout
        nodes = self.nodes if nodes is None else nodes
        asked = {node: tuple(sections_for(node)) for node in nodes}
        scripts = {sections: probe_script(sections, seconds) for sections in set(asked.values())}
        answers: dict[str, Answer] = {}
        known: dict[Reading, Reading] = {}

        def record(node: str, outcome: Iterable[str] | Unreached) -> None:
            if reason := self._cluster.skipped.get(node):
                answers[node] = Unreached(reason, skipped=True)
            elif isinstance(outcome, Unreached):
                answers[node] = outcome
            else:
                # Most nodes answer alike, and then share one copy.
                readings = read_answers(asked[node], outcome).items()
                answers[node] = {name: known.setdefault(r, r) for name, r in readings}
            if progress:
                progress(node)

        def record_result(result: Result) -> None:
            late = Unreached(f"no answer within {seconds + SHELL_SECONDS} s")
            record(result.node, late if result.status is None else result.stdout.splitlines())

        def ask_directly(node: str) -> None:
            record(node, self._run(node, scripts[asked[node]], seconds + SHELL_SECONDS))

        if distant := self._cluster.distant(nodes):
            work = {node: scripts[asked[node]] for node in distant}
            self._cluster.fan_out(work, seconds + SHELL_SECONDS, record_result)
        Pool(AT_ONCE).map(ask_directly, [node for node in nodes if node not in answers])
        return {node: answers[node] for node in nodes}

    def close(self) -> None:
        for host in self._state.inventory:
            remove_any_sudo_askpass_file(host)
        self._cluster.close()

    def _run(self, node: str, script: str, seconds: int) -> list[str] | Unreached:
        try:
            return self.shell(node).run(script, seconds)
        except RemoteError as error:
            return Unreached(str(error))
        finally:
            # A shell is two processes here, which is too much to keep for a large fleet.
            if len(self.nodes) > AT_ONCE and node not in self.site.login_nodes:
                self._cluster.disconnect(node)

    def _host(self, node: str) -> Host:
        hosts = self._state.inventory.hosts
        if node not in hosts:
            connector = LocalConnector if node == LOCAL else NodeConnector
            host = hosts[node] = Host(node, self._state.inventory, [], connector)
            host.init(self._state)
            host.connected = True
            self._state.ops[host] = {}
        return hosts[node]


@contextmanager
def connect(site: Site, limit: Iterable[str] = ()) -> Iterator[Fleet]:
    """`limit` has groups, classes, archs and node ranges. Nodes are connected to on first use."""
    fleet = Fleet(site, select(site, limit))
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield fleet
    finally:
        fleet.close()
        logger.setLevel(level)
