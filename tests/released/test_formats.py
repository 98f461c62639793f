"""Each folder here holds what one version of the formats stored. None is ever edited."""

from pathlib import Path

import pytest

from gpuprov.compatibility import check_site
from gpuprov.envs.locking import request_for, valid_lock
from gpuprov.node.agent.generations import Generations
from gpuprov.node.layout import EnvPaths
from gpuprov.resources.envs.planning import Planner
from gpuprov.site import load_site
from gpuprov.workflows.burn_in.history import History
from gpuprov.workflows.drift import Drift, Snapshot


@pytest.fixture(params=["1"])
def site(request):
    return load_site(Path(__file__).parent / request.param / "site.yaml")


def generations(site):
    return Generations(EnvPaths(site.path.parent / "root", "train_rome")).describe()


def test_the_lock_still_holds_and_asks_for_no_new_build(site):
    request = request_for(site, "train", "rome")
    lock = valid_lock(request)
    assert lock.versions()["iniconfig (pip)"] == "2.3.1"
    assert Planner(request, lock).spec == generations(site)[-1]["spec"]


def test_a_rollback_is_still_held(site):
    states = [(each["current"], each["held"], each["retired"]) for each in generations(site)]
    assert states == [(True, True, None), (False, False, 1_300_000_000)]


def test_the_snapshot_is_still_judged(site):
    snapshot = Snapshot.read(site.path.with_name("snapshot.json"), site.name)
    findings = Drift(site, snapshot).report(site.nodes, None).findings
    assert [(f.nodes, f.actual) for f in findings if f.check == "driver"] == [
        (("gpu2",), "550.54.15")
    ]


def test_what_was_read_of_a_locks_binaries_still_gives_its_verdict(site):
    [result] = check_site(load_site(site.path.parent / "gpu/site.yaml"), {}).values()
    assert (result.verdict, result.unexamined) == ("works", ())
    assert "onnxruntime-gpu 1.26.0 has code for sm_70" in result.reason


def test_the_burn_in_history_still_gives_its_baselines(site):
    figures = {(m.node, m.measure, m.peer): m.value for m in History(site, 1).baselines()}
    assert figures == {("gpu1", "fp32", None): 65.1, ("gpu1", "to-peer", 1): 335}
