"""Random admin work under random jobs. LIFE_CYCLE_STEPS and LIFE_CYCLE_SEED set the long run."""

import os

import pytest

from tests.integration.life_cycle.model import LAB, Cluster, site_text
from tests.integration.life_cycle.users import BrokenPromiseError
from tests.integration.releases import RELEASES, checkout_of

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="a lab without root has one user")

_NOT_RELEASED = ("toggle_manual", "promote", "protect", "remove")


@pytest.fixture
def lab(make_lab):
    return make_lab(site_text("rome", {}), lab=LAB, warm=True)


def test_a_short_life(lab):
    cluster = Cluster(lab, seed=1)
    cluster.run(40)
    assert cluster.users.finished


@pytest.mark.slow
def test_a_long_life(lab):
    cluster = Cluster(lab, int(os.environ.get("LIFE_CYCLE_SEED", 2)))
    cluster.run(int(os.environ.get("LIFE_CYCLE_STEPS", 200)))
    print(dict(cluster.counts), f"and {cluster.users.finished} jobs and loops finished")
    assert cluster.counts["generations removed"]
    assert cluster.counts["green drifts"]


@pytest.mark.slow
def test_the_model_catches_the_first_release(lab, tmp_path):
    cluster = Cluster(lab, 2, without=_NOT_RELEASED, program=checkout_of(RELEASES[0], tmp_path))
    with pytest.raises(BrokenPromiseError) as broken:
        cluster.run(200)
    print(broken.value)
