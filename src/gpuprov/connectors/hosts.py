"""pyinfra's hosts for a cluster's nodes, outside a deploy. They bring sudo and uploads."""

from pyinfra.api import Host

from gpuprov.connectors.cluster import Cluster
from gpuprov.connectors.connector import NodeConnector
from gpuprov.connectors.host_node import HostNode
from gpuprov.connectors.run import start_run
from gpuprov.connectors.shell import Shell
from gpuprov.pyinfra_internals import (
    LocalConnector,
    add_connected_host,
    inherit_sudo_password,
    library_state,
    remove_any_sudo_askpass_file,
)
from gpuprov.site.nodes import LOCAL


class Hosts:
    def __init__(self, cluster: Cluster, data: dict[str, object]) -> None:
        self._state = library_state(data)
        start_run(self._state, cluster)

    def shell(self, node: str) -> Shell:
        return Shell(self._host(node))

    def node(self, name: str) -> HostNode:
        host = self._host(name)
        inherit_sudo_password(host)
        return HostNode(host)

    def close(self) -> None:
        for host in self._state.inventory:
            remove_any_sudo_askpass_file(host)

    def _host(self, node: str) -> Host:
        connector = LocalConnector if node == LOCAL else NodeConnector
        known = self._state.inventory.hosts.get(node)
        return known or add_connected_host(self._state, node, connector)
