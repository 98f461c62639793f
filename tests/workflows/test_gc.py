import time
from types import SimpleNamespace

import pytest

from gpuprov.node.agent.generations import Generation
from gpuprov.workflows.generations.gc import Collector
from gpuprov.workflows.generations.retention import BlindSpot, Usage


@pytest.mark.parametrize(
    ("days", "status", "outcome"),
    [
        (0, 3, "kept, as gpu2 could not be asked (see --older-than)"),
        (3, 0, "kept, as it was replaced less than 3 days ago"),
        (1, 0, "would be removed"),
    ],
)
def test_a_blind_spot_keeps_a_generation_unless_an_age_is_given(days, status, outcome):
    old = Generation(1, [], {}, {}, 1.0, "admin", "gpu1", None, retired=time.time() - 2 * 86400)
    env = SimpleNamespace(
        label="ml_rome", title="ml_rome", node="head", generations=[old], removal_began=None
    )
    usage, lines = Usage(blind_spots=[BlindSpot("gpu2 could not be asked")]), []
    assert Collector(usage, days, True, lines.append).collect([env]) == status
    assert lines == [f"ml_rome 1: {outcome}"]


def test_an_env_that_records_no_use_keeps_its_name_for_the_grace_period():
    current, began = Generation(1, [], {}, {}, 1.0, "admin", "gpu1", None), time.time() - 2 * 86400
    assert "does not record who uses it" in Usage().reason_to_keep_name(current, began, 7)
    assert Usage().reason_to_keep_name(current, began, 1) is None
