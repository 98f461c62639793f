"""The compute nodes' hardware, for commands that lock envs. They are asked once, if at all."""

from functools import cache

from gpuprov.envs.targets import Observer
from gpuprov.fleet import connect
from gpuprov.probe.state import HARDWARE
from gpuprov.resources.recorded import RecordedNode
from gpuprov.site import Site


def node_observer(site: Site) -> Observer:
    @cache
    def recorded() -> RecordedNode:
        with connect(site, ["compute"]) as fleet:
            states, _ = fleet.probe(lambda _: HARDWARE)
        return RecordedNode("", states)

    return lambda nodes: recorded().observe(nodes)
