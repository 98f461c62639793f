from gpuprov.topology import Topology

SITE = """
scheduler: {}
login: {nodes: "head[1-2]"}
storage: {nodes: nas}
compute: {old: {nodes: "gpu[1-2]"}, new: {nodes: "gpu[3-4]"}}
"""


def test_the_lead_is_the_first_available_login_node_and_then_a_compute_node(make_site):
    site = make_site(SITE)
    available = [site.nodes, ["gpu1", "head2"], ["gpu4", "gpu3", "nas"], ["nas"]]
    leads = [Topology(site, nodes.__contains__).lead for nodes in available]
    assert leads == ["head1", "head2", "gpu3", None]


def test_a_limit_selects_the_architectures_of_its_compute_nodes(make_site):
    def archs(*limit):
        return Topology(make_site(SITE), is_in_limit=limit.__contains__).selected_archs("head1")

    assert archs("head1", "gpu4") == ["new"]
    assert archs("head1") == ["old", "new"]


def test_nodes_with_roots_of_their_own_each_do_their_own_work(make_site):
    topology = Topology(make_site(SITE.replace("scheduler: {}", "")))
    assert list(filter(topology.installs, topology.site.nodes)) == ["gpu1", "gpu2", "gpu3", "gpu4"]
    assert topology.selected_archs("gpu2") == ["old"]
    assert topology.representative_node("old", "gpu2") == "gpu2"
