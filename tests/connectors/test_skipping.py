"""Which nodes a run leaves alone."""

import pytest

from gpuprov.connectors.cluster import Cluster
from gpuprov.connectors.destination import Destination
from gpuprov.slurm.nodes import parse_scontrol

NODES = """
NodeName=gpu1 State=DOWN+NOT_RESPONDING
NodeName=gpu2 State=DOWN+POWERED_DOWN
NodeName=gpu3 State=DOWN
"""


@pytest.mark.parametrize(("via", "tried"), [("openssh", ["gpu1"]), ("slurm", [])])
def test_a_down_node_is_tried_only_when_asked_for_and_ssh_can_reach_it(
    make_site, monkeypatch, via, tried
):
    site = make_site(f"""
        scheduler: {{partition: gpu}}
        connection: {{via: {via}}}
        login: {{nodes: head}}
        compute: {{gpus: {{nodes: "gpu[1-3]"}}}}
    """)
    cluster = Cluster(site, Destination(""))
    monkeypatch.setattr(cluster, "slurm_nodes", lambda: parse_scontrol(NODES))
    assert all(map(cluster.skip_reason, site.class_of))
    cluster.try_when_down(["gpu1", "gpu2"])
    assert [node for node in site.class_of if not cluster.skip_reason(node)] == tried
    cluster.close()
