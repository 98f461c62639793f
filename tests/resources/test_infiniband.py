"""A made-up sysfs tree, read by the real section."""

import pytest

from gpuprov.findings import Finding, Passed, Unchecked
from gpuprov.probe.frame import Reading
from gpuprov.resources.gpus.health.infiniband import check_infiniband
from tests.probe.machine import UNCABLED, Machine

BOTH_PASS = [Passed(("gpu1",), f"infiniband.{name}") for name in ("link", "counters")]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def examined(machine):
    return list(check_infiniband("gpu1", machine.state(["infiniband"]).readings["infiniband"]))


def test_a_node_that_uses_no_infiniband_has_no_outcome(machine):
    assert examined(machine) == []
    machine.infiniband("mlx5_0", link_layer="Ethernet", rate="25 Gb/sec (1X EDR)")
    machine.infiniband("efa_0", link_layer="Unknown").infiniband("mlx5_1", **UNCABLED)
    assert examined(machine) == []


def test_what_healthy_nodes_have_raises_no_alarm(machine):
    machine.infiniband("mlx5_0", symbol_error=4000, link_downed=7).infiniband("mlx5_1", **UNCABLED)
    machine.infiniband("mlx5_2", rate="100 Gb/sec (2X HDR)", symbol_error="N/A (no PMA)")
    machine.infiniband("mlx5_3", state="2: INIT").write("sys/class/infiniband/mlx5_3/device/physfn")
    assert examined(machine) == BOTH_PASS


@pytest.mark.parametrize(
    ("port", "severity", "said"),
    [
        ({"state": "2: INIT"}, "warning", "the link is up, but its state is INIT"),
        (
            {"phys_state": "6: LinkErrorRecovery"},
            "warning",
            "the link is recovering from errors",
        ),
        ({"rate": "50 Gb/sec (1X HDR)"}, "warning", "the link runs at 50 Gb/sec (1X HDR)"),
        ({"rate": "10 Gb/sec (4X SDR)"}, "warning", "the link runs at 10 Gb/sec (4X SDR)"),
        ({"rate": "10 Gb/sec (4X)"}, "warning", "the link runs at 10 Gb/sec (4X)"),
        ({"link_downed": 255}, "info", "link_downed can count no higher"),
    ],
)
def test_each_fault_is_found_on_its_port(machine, port, severity, said):
    outcomes = examined(machine.infiniband("mlx5_0").infiniband("mlx5_1", **port))
    found = [(each.severity, each.actual) for each in outcomes if isinstance(each, Finding)]
    assert found == [(severity, f"InfiniBand port mlx5_1:1: {said}")]


def test_what_cannot_be_read_is_unchecked(machine):
    machine.infiniband("mlx5_0").write("sys/class/infiniband/mlx5_0/ports/1/state", mode=0)
    hung = check_infiniband("gpu1", Reading("timeout", None, ""))
    assert [type(each) for each in (*examined(machine), *hung)] == [Unchecked, Unchecked]
