"""A site's nodes, for the commands that read them without a deploy.

The program must have called `concurrency.patch_standard_library` first.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from gpuprov.concurrency import in_parallel, meanwhile
from gpuprov.connectors.cluster import Cluster
from gpuprov.connectors.destination import SHELL_SECONDS, Destination
from gpuprov.connectors.fanout import AT_ONCE
from gpuprov.connectors.log import logger
from gpuprov.errors import RemoteError
from gpuprov.inventory import host_data, select
from gpuprov.probe.frame import Reading, Readings, Section
from gpuprov.probe.slurm import SlurmNode
from gpuprov.probe.state import NodeState
from gpuprov.progress import progress
from gpuprov.site import Site
from gpuprov.site.nodes import LOCAL

if TYPE_CHECKING:
    from gpuprov.connectors.host_node import HostNode
    from gpuprov.connectors.hosts import Hosts
    from gpuprov.connectors.shell import Shell

_FAN_OUT_FROM = 16
"""From here on, starting the fan-out costs less than a jump to each node."""


@dataclass(frozen=True)
class Unreached:
    reason: str
    skipped: bool = False
    """Slurm has it down, powered off or busy, so it is unchecked rather than at fault."""


class Fleet:
    def __init__(self, site: Site, nodes: Sequence[str]) -> None:
        self.site = site
        self.nodes = tuple(nodes)
        """Those within the limit, in the site's order."""
        self._cluster = Cluster(site, Destination(""))
        self._hosts: Hosts | None = None

    def slurm_nodes(self) -> dict[str, SlurmNode]:
        """As the login node first gave them. Empty without Slurm, or if it did not answer."""
        return self._cluster.slurm_nodes()

    def try_when_down(self, nodes: Iterable[str], even_if_off: bool = False) -> None:
        """Try these by ssh even if Slurm calls them down."""
        self._cluster.try_when_down(nodes, even_if_off)

    def skip_reason(self, node: str) -> str | None:
        return self._cluster.skip_reason(node)

    def shell(self, node: str) -> "Shell":
        """For any node of the site. Raises RemoteError if it is unreachable or skipped."""
        return self._hosts_with(node).shell(node)

    def node(self, name: str) -> "HostNode":
        return self._hosts_with(name).node(name)

    def probe(
        self,
        sections_for: Callable[[str], Sequence[Section]],
        nodes: Sequence[str] | None = None,
        title: str = "",
        timeout: int | None = None,
    ) -> tuple[dict[str, NodeState], dict[str, Unreached]]:
        """The nodes that answered one round trip, and the rest. `title` is a progress bar's."""
        seconds = timeout or self.site.probe_timeout
        nodes = self.nodes if nodes is None else nodes
        asked = {node: tuple(sections_for(node)) for node in nodes}
        answers: dict[str, NodeState | Unreached] = {}
        known: dict[Reading, Reading] = {}

        def record(node: str, answer: Readings | Unreached | None) -> None:
            if reason := self._cluster.skipped.get(node):
                answers[node] = Unreached(reason, skipped=True)
            elif answer is None or isinstance(answer, Unreached):
                answers[node] = answer or Unreached(f"no answer within {seconds + SHELL_SECONDS} s")
            else:  # Most nodes answer alike, and then share one copy.
                readings = {name: known.setdefault(r, r) for name, r in answer.items()}
                answers[node] = NodeState(readings, self.site.hardware)
            advance(node)

        def ask_directly(some: Iterable[str]) -> None:
            in_parallel(lambda n: record(n, self._ask(n, asked[n], seconds)), some, AT_ONCE)

        with progress(title, len(nodes)) as advance:
            behind = {n: asked[n] for n in self._cluster.reached_from_login(nodes, _FAN_OUT_FROM)}
            with meanwhile(partial(self._cluster.probe_from_login, behind, seconds, record)):
                ask_directly([node for node in nodes if node not in behind])
            ask_directly([node for node in nodes if node not in answers])
        states = {n: answer for n in nodes if isinstance(answer := answers[n], NodeState)}
        return states, {n: why for n in nodes if isinstance(why := answers[n], Unreached)}

    def close(self) -> None:
        if self._hosts:
            self._hosts.close()
        self._cluster.close()

    def _ask(self, node: str, sections: Sequence[Section], seconds: int) -> Readings | Unreached:
        try:
            return self._cluster.probe(node, sections, seconds)
        except OSError as error:
            return Unreached(str(error))
        finally:
            # A shell is two processes here, which is too much to keep for a large fleet.
            if len(self.nodes) > AT_ONCE and node not in self.site.login_nodes:
                self._cluster.disconnect(node)

    def _hosts_with(self, node: str) -> "Hosts":
        from gpuprov.connectors.hosts import Hosts  # A command that only probes needs no pyinfra.

        if reason := self.skip_reason(node):
            raise RemoteError(reason)
        if node != LOCAL:
            try:
                self._cluster.connect(node)
            except OSError as error:
                raise RemoteError(str(error)) from None
        self._hosts = self._hosts or Hosts(self._cluster, host_data(self.site))
        return self._hosts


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
