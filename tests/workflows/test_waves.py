"""The order of a rollout, and whose drain is whose."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuprov.site import load_site
from gpuprov.slurm.nodes import SlurmNode
from gpuprov.workflows.maintenance.drain import is_ours, others_reason
from gpuprov.workflows.maintenance.waves import Standing, all_waves

SITE = """
schema: 1
name: test
root: /shared/gpuprov
login: {nodes: a4}
compute: {a: {nodes: "a[1-6]"}, b: {nodes: "b[1-2]"}}
"""
NODES = ["a1", "a2", "a3", "a4", "a5", "a6", "b1", "b2"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    path = tmp_path_factory.mktemp("site") / "site.yaml"
    path.write_text(SITE)
    return load_site(path)


def waves(site, batch, **standing):
    return " | ".join(map(" ".join, all_waves(site, NODES, batch, Standing(**standing))))


def test_each_class_is_tried_on_one_idle_node_and_a_login_node_goes_alone(site):
    assert waves(site, 3, busy=["a1", "b1"], drained=["a2"]) == "a3 | b2 | a5 a6 a1 | b1 a2 | a4"


def test_what_an_earlier_run_left_out_of_service_comes_first(site):
    assert waves(site, 3, under_way=["a5", "a6"]) == "a5 a6 | b1 | a1 a2 a3 | b2 | a4"


some = st.sets(st.sampled_from(NODES))


@given(batch=st.integers(1, 9), under_way=some, busy=some, drained=some)
def test_every_node_is_taken_once_and_no_wave_exceeds_the_batch(
    site, batch, under_way, busy, drained
):
    planned = list(all_waves(site, NODES, batch, Standing(under_way, busy, drained)))
    taken = [node for wave in planned for node in wave]
    assert sorted(taken) == NODES
    assert max(map(len, planned)) <= batch
    assert set(taken[: len(under_way)]) == under_way


@pytest.mark.parametrize(
    ("state", "reason", "whose"),
    [
        ("IDLE", None, "nobody's"),
        ("DOWN NOT_RESPONDING", "Not responding", "nobody's"),
        (
            "IDLE DRAIN INVALID_REG",
            "gres/gpu count reported lower than configured (0 < 8)",
            "nobody's",
        ),
        ("MIXED DRAIN", "gpuprov rollout: draining", "ours"),
        ("DOWN DRAIN", "gpuprov rollout: rebooting : Not responding", "ours"),
        ("IDLE DRAIN", "gpuprov: nvidia.xid: Xid 79", "another's"),
        ("IDLE DRAIN", "Kill task failed", "another's"),
        ("DOWN", "after the gpuprov rollout: new DIMM", "another's"),
        ("IDLE DRAIN", None, "another's"),
    ],
)
def test_whose_drain_it_is(state, reason, whose):
    node = SlurmNode("gpu1", tuple(state.split()), reason)
    assert (is_ours(node), bool(others_reason(node))) == (whose == "ours", whose == "another's")


def test_anothers_reason_is_carried_inside_ours():
    reason = "gpuprov rollout: proving (was drained for: NHC: fan (rear) failed)"
    assert others_reason(SlurmNode("gpu1", ("IDLE", "DRAIN"), reason)) == "NHC: fan (rear) failed"
