"""What the hosts of one pyinfra run share."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

from gevent.lock import RLock
from pyinfra import logger
from pyinfra.api.host import Host
from pyinfra.api.state import State

from gpuprov.concurrency import in_parallel
from gpuprov.connectors.cluster import Cluster
from gpuprov.connectors.destination import Destination
from gpuprov.connectors.fanout import AT_ONCE
from gpuprov.connectors.probe_cache import ProbeCache
from gpuprov.probe.frame import Readings, Section
from gpuprov.pyinfra_internals import (
    fail_as_unreachable,
    has_connected,
    on_foreign_change,
)
from gpuprov.site.current import recall
from gpuprov.site.locate import HOST_DATA_KEY

_RUNS: WeakKeyDictionary[State, dict[str, "Run"]] = WeakKeyDictionary()


class Run:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.connected: set[str] = set()
        self.deferred_hosts: set[str] = set()
        """Compute nodes that are not contacted until needed: each shell costs some megabytes."""
        self.used_steps: dict[str, bool] = {}
        """Whether the site has any work for a step of the deploy."""
        self._prefetched: set[Hashable] = set()
        self._starting = RLock()
        self._started = False

    def start(self, state: State) -> None:
        """Settle, once, which compute nodes are too busy and which can wait."""
        with self._starting:
            if not self._started:
                hosts = filter(state.is_host_in_limit, state.inventory)
                nodes = [host.name for host in hosts if host.name in self.cluster.site.class_of]
                self.cluster.skip_busy(nodes)
                self.deferred_hosts = set(self.cluster.reached_from_login(nodes))
                self._started = True

    def try_if_bare(self, node: str) -> None:
        """Slurm calls a node down while it has no driver. If it answers, it can be given one."""
        cluster = self.cluster
        state = cluster.slurm_nodes().get(node)
        if node in cluster.site.with_install and state and state.is_down:
            with suppress(OSError):
                if not state.is_powered_off:
                    cluster.connect(node)
                    cluster.try_when_down([node])

    def prefetch(
        self, state: State, key: Hashable, sections_for: Callable[[str], Sequence[Section]]
    ) -> None:
        """Probe the deferred hosts from the login node, and fail those that are unreachable.

        The first host to call with a key does it for all, while the others wait.
        """
        hosts = state.inventory.hosts

        def record(node: str, readings: Readings | None) -> None:
            if readings is not None:
                ProbeCache.of(hosts[node]).remember({}, asked.pop(node), readings)

        def try_directly(node: str) -> None:
            with suppress(OSError):
                self.reach(hosts[node])

        with self._starting:
            if key in self._prefetched:
                return
            self._prefetched.add(key)
            asked = {node: tuple(sections_for(node)) for node in sorted(self.deferred_hosts)}
            self.cluster.probe_from_login(dict(asked), self.cluster.site.probe_timeout, record)
            in_parallel(try_directly, asked, AT_ONCE)
            dead = {hosts[node] for node in asked} & state.failed_hosts
            state.fail_hosts(dead, len(state.activated_hosts | state.failed_hosts))

    def reach(self, host: Host) -> None:
        """Connect to a host that was deferred, or else fail it. Raises UnreachableError."""
        if host.name not in self.deferred_hosts:
            return
        self.deferred_hosts.remove(host.name)
        try:
            self.cluster.connect(host.name)
        except OSError as error:
            logger.error("%sUnreachable: %s", host.print_prefix, error)
            fail_as_unreachable(host)
            self.connected.discard(host.name)
            raise


def run_of(state: State, site_path: str) -> Run:
    runs = _RUNS.setdefault(state, {})
    if site_path not in runs:
        # From --ssh-user, --ssh-port and --ssh-key.
        flags = state.inventory.get_override_data()
        user, port, key = (flags.get(f"ssh_{name}") for name in ("user", "port", "key"))
        account = Destination("", user, str(port) if port else None, key)
        runs[site_path] = _new_run(state, Cluster(recall(site_path), account))
    return runs[site_path]


def start_run(state: State, cluster: Cluster) -> None:
    """For a state whose hosts are to use connections that are already open."""
    _RUNS[state] = {str(cluster.site.path): _new_run(state, cluster)}


def _new_run(state: State, cluster: Cluster) -> Run:
    # It may have changed what other nodes see on a shared filesystem, such as a module.
    on_foreign_change(state, lambda: ProbeCache.forget_shared(state.inventory))
    return Run(cluster)


def skip_reason(host: Host) -> str | None:
    path = host.data.get(HOST_DATA_KEY)
    return run_of(host.state, path).cluster.skip_reason(host.name) if path else None


def host_in_run(state: State, node: str) -> Host | None:
    """The node's host, if it is within --limit, has connected, and is not skipped."""
    host = state.inventory.hosts.get(node)
    return host if host and has_connected(host) and not skip_reason(host) else None
