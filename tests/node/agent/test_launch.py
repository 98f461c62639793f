from dataclasses import replace
from pathlib import Path

from gpuprov.envs.locking import request_for, valid_lock
from gpuprov.node.agent import launch, records
from gpuprov.node.agent.protocol import Started
from gpuprov.resources.envs.planning import Planner
from gpuprov.site import load_site

RELEASED = Path(__file__).parents[2] / "released" / "1"


def test_a_build_that_another_host_has_only_just_started_is_joined(tmp_path):
    request = request_for(load_site(RELEASED / "site.yaml"), "train", "rome")
    plan = Planner(request, valid_lock(request)).plan([], None, None)
    plan = replace(plan, root=str(tmp_path), tools=str(tmp_path), job=None)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python").symlink_to("/bin/true")  # it never gets as far as its heartbeat
    assert launch.start(plan) == Started("started", 1)
    records.write(plan.paths.build(1) / "runner.json", {"host": "another"})
    assert launch.start(plan) == Started("joined", 1)
