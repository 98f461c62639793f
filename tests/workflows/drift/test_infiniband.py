import pytest

from gpuprov.findings import sentence
from gpuprov.probe.frame import Reading
from gpuprov.site import load_site
from gpuprov.workflows.drift import Drift, Snapshot
from gpuprov.workflows.drift.identical import group_identical
from tests.conftest import CHECKOUT
from tests.probe.machine import UNCABLED, Machine
from tests.workflows.drift.readings import found, judged, node, snapshot

TWO = "2 x 200 Gb/sec (4X HDR)"
ONE = "1 x 200 Gb/sec (4X HDR)"


@pytest.fixture
def site(make_site):
    return make_site("compute: {big: {nodes: 'gpu[1-3]'}}")


@pytest.fixture
def cabled(tmp_path_factory):
    def cabled(*ports, boot="first", first_device=0):
        """A node's readings. Each port is given by how it differs from a healthy one."""
        machine = Machine(tmp_path_factory.mktemp("node"))
        machine.write("proc/sys/kernel/random/boot_id", f"{boot}\n")
        for number, port in enumerate(ports, first_device):
            machine.infiniband(f"mlx5_{number}", **port)
        return node(**machine.state(["infiniband"]).readings)

    return cabled


def everywhere(site, readings, **others):
    return dict.fromkeys(site.nodes, readings) | others


def checks(report):
    outcomes = (*report.findings, *report.unchecked, *report.passed)
    return {each.check for each in outcomes if "infiniband" in each.check}


@pytest.mark.parametrize(
    ("ports", "actual"),
    [
        (({}, UNCABLED), ONE),
        (({}, {"rate": "100 Gb/sec (4X EDR)"}), f"1 x 100 Gb/sec (4X EDR), {ONE}"),
        ((), "none"),
    ],
)
def test_a_lost_or_slow_port_shows_against_the_peers_and_the_past(site, cabled, ports, actual):
    healthy = everywhere(site, cabled({}, {}))
    report = judged(site, since=snapshot(site, **healthy), **healthy | {"gpu2": cabled(*ports)})
    assert found(report) == [
        ("past infiniband", "gpu2", actual, TWO),
        ("peers.infiniband", "gpu2", actual, TWO),
    ]
    assert sentence(report.findings[1]) == (
        f"active InfiniBand ports: {actual}, but 2 other nodes of class big have {TWO}"
    )


def test_names_spare_ports_roce_and_old_counts_are_not_drift(site, cabled):
    odd = cabled(UNCABLED, {"link_layer": "Ethernet"}, {"symbol_error": 900}, first_device=4)
    nodes = everywhere(site, cabled({}), gpu2=odd)
    report = judged(site, since=snapshot(site, **nodes), **nodes)
    assert (found(report), report.exit_status) == ([], 0)
    assert checks(report) == {"peers.infiniband", "past infiniband.errors"}


def test_a_class_without_infiniband_has_no_outcome(site, cabled):
    nodes = everywhere(site, cabled(), gpu2=cabled(UNCABLED))
    assert checks(judged(site, since=snapshot(site, **nodes), **nodes)) == set()


@pytest.mark.parametrize(
    ("counts", "boot", "expected"),
    [
        ({"link_downed": 4}, "first", [("warning", "link_downed grew by 1")]),
        ({"symbol_error": 511}, "first", [("warning", "symbol_error grew by 11")]),
        ({"symbol_error": 510}, "first", [("info", "symbol_error grew by 10")]),
        ({"symbol_error": 0, "link_downed": 0}, "first", []),
        ({"link_downed": 4}, "second", []),
    ],
)
def test_counters_are_judged_by_their_growth(site, cabled, counts, boot, expected):
    old = {"symbol_error": 500, "link_downed": 3}
    before = everywhere(site, cabled(old))
    now = before | {"gpu2": cabled(old | counts, boot=boot)}
    report = judged(site, since=snapshot(site, **before), **now)
    assert [(f.nodes, f.severity, f.actual) for f in report.findings] == [
        (("gpu2",), severity, f"InfiniBand port mlx5_0:1: {said}") for severity, said in expected
    ]
    assert len(group_identical(site, snapshot(site, **now))) == 1


def test_a_released_snapshot_lacks_the_section_and_gives_no_finding(cabled):
    site = load_site(CHECKOUT / "tests/released/1/site.yaml")
    old, new = (Snapshot.read(site.path.with_name("snapshot.json"), site.name) for _ in range(2))
    section = {"infiniband": cabled({"link_downed": 9})["infiniband"]}
    new.answers = {name: {**readings, **section} for name, readings in new.answers.items()}
    assert checks(Drift(site, new).report(site.nodes, old)) == {"peers.infiniband"}
    assert checks(Drift(site, old).report(site.nodes, new)) == set()


def test_a_node_that_could_not_be_read_is_not_outvoted(site, cabled):
    hung = node(infiniband=Reading("timeout", None, ""))
    report = judged(site, **everywhere(site, cabled({}), gpu2=hung))
    assert (found(report), [each.nodes for each in report.unchecked]) == ([], [("gpu2",)])
    assert found(judged(site, **everywhere(site, cabled({}), gpu2=cabled({"state": ""})))) == []
