"""What the hosts of one pyinfra run share."""

import logging
from weakref import WeakKeyDictionary

from gevent.lock import RLock
from pyinfra import logger
from pyinfra.api.host import Host
from pyinfra.api.state import State

from gpuprov.connectors.cluster import Cluster
from gpuprov.connectors.destination import Destination
from gpuprov.site.current import recall
from gpuprov.site.locate import HOST_DATA_KEY

_RUNS: WeakKeyDictionary[State, dict[str, "Run"]] = WeakKeyDictionary()


class Run:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.connected: set[str] = set()
        self.deferred_hosts: set[str] = set()
        """Compute nodes that are not contacted until needed: each shell costs some megabytes."""
        self.starting = RLock()
        self._started = False

    def start(self, state: State) -> None:
        """Settle, once, which compute nodes are too busy and which can wait."""
        with self.starting:
            if not self._started:
                hosts = filter(state.is_host_in_limit, state.inventory)
                nodes = [host.name for host in hosts if host.name in self.cluster.site.class_of]
                self.cluster.skip_busy(nodes)
                self.deferred_hosts = set(self.cluster.distant(nodes))
                self._started = True

    def reach(self, host: Host) -> None:
        """Connect to a host that was put off, or else fail it. Raises UnreachableError."""
        if host.name not in self.deferred_hosts:
            return
        self.deferred_hosts.remove(host.name)
        try:
            self.cluster.connect(host.name)
        except OSError as error:
            logger.error("%sUnreachable: %s", host.print_prefix, error)
            # Not fail_hosts(), which may ask whether to go on, and would for each host.
            host.state.active_hosts.discard(host)
            host.state.failed_hosts.add(host)
            raise


def run_of(state: State, site_path: str) -> Run:
    runs = _RUNS.setdefault(state, {})
    if site_path not in runs:
        # From --ssh-user, --ssh-port and --ssh-key.
        flags = state.inventory.get_override_data()
        user, port, key = (flags.get(f"ssh_{name}") for name in ("user", "port", "key"))
        account = Destination("", user, str(port) if port else None, key)
        runs[site_path] = Run(Cluster(recall(site_path), account))
    return runs[site_path]


def skip_reason(host: Host) -> str | None:
    """Why the run leaves this node alone: Slurm has it down, powered off or, for srun, busy."""
    path = host.data.get(HOST_DATA_KEY)
    return run_of(host.state, path).cluster.skip_reason(host.name) if path else None


def set_aside(host: Host) -> None:
    """Keep a host that is connecting out of the run, without failing it.

    To pyinfra a host either connects or fails, and it has no hook for a third outcome.
    """
    state = host.state
    if not isinstance(state.activate_host, _Gate):
        state.activate_host = _Gate(state)  # type: ignore[method-assign]
    state.activate_host.closed_to.add(host)
    leave_unannounced()


def leave_unannounced() -> None:
    """Drop the "Connected" that pyinfra is about to log."""

    def unless_connected(record: logging.LogRecord) -> bool:
        logger.removeFilter(unless_connected)
        return "Connected" not in str(record.msg)

    logger.addFilter(unless_connected)


class _Gate:
    def __init__(self, state: State) -> None:
        self._activate = state.activate_host
        self.closed_to: set[Host] = set()

    def __call__(self, host: Host) -> None:
        if host not in self.closed_to:
            self._activate(host)
