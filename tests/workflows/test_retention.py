import time
from dataclasses import replace

import pytest

from gpuprov.node.agent.generations import Generation
from gpuprov.node.agent.leases import Lease
from gpuprov.node.agent.slurm import first_submissions
from gpuprov.workflows.generations.retention import BlindSpot, Suspect, Usage

DAY = 86400
RETIRED = Generation(
    3, [], {}, {}, 1.0, "admin", "gpu1", None, retired=1000.0, origin="ml_rome/3", leases=[]
)
USED = {"leases": [Lease(1001, "alice", 50 * DAY)]}


def processes(text):
    usage = Usage()
    usage.add_processes("gpu1", text)
    return usage


@pytest.mark.parametrize(
    ("usage", "changes", "said"),
    [
        (Usage(), {"current": True}, "current"),
        (Usage(), {"previous": True}, "previous"),
        (Usage(), {"candidate": True}, "candidate"),
        (Usage(), {"protected": True}, "protected"),
        (Usage(), {"aliases": ["train_rome/3"]}, "also train_rome 3"),
        (Usage(), {"retired": None}, "about to be published"),
        (Usage(), {"leases": None}, "does not record who uses it"),
        (Usage([Suspect("job 7", 1001, 999)]), {}, "job 7"),
        (Usage([Suspect("job 7", 1001, 56 * DAY)]), USED, "alice has used it, and job 7"),
        (processes("uses ml_rome/3"), {}, "a process on gpu1"),
        (processes("hidden 2000 1001 R\nhidden 999 1002 gmx"), {}, "gmx of uid 1002 on gpu1"),
        (Usage(blind_spots=[BlindSpot("gpu2 could not be asked")]), {}, "gpu2"),
    ],
)
def test_in_doubt_a_generation_is_kept_even_with_no_grace(usage, changes, said):
    assert said in usage.reason_to_keep(replace(RETIRED, **changes), 0)


def test_what_cannot_have_inherited_it_does_not_keep_it():
    usage = processes("uses ml_rome/30\nuses other_rome/3\nhidden 2000 1002 python")
    usage.suspects += [Suspect("job 8", 1002, 2000), Suspect("job 9", 1001, 58 * DAY)]
    assert usage.reason_to_keep(replace(RETIRED, **USED)) is None


@pytest.mark.parametrize(("days", "is_kept"), [(None, True), (3, True), (1, False), (0, False)])
def test_the_grace_period_runs_from_the_last_use(days, is_kept):
    used = replace(RETIRED, leases=[Lease(1001, "alice", time.time() - 2 * DAY)])
    assert bool(Usage().reason_to_keep(used, days)) == is_kept


def test_a_requeued_job_is_as_old_as_the_job_before_it():
    listing = "12 1003 1 900\n5 1001 2 950\n9 1002 0 300\n14 1003 0 400\n15 1004 0 500\n"
    oldest = [("5", 1001, 0), ("9", 1002, 300), ("12", 1003, 300), ("15", 1004, 500)]
    assert first_submissions(listing) == oldest


def test_an_env_that_records_no_use_keeps_its_name_for_the_grace_period():
    old, now = replace(RETIRED, leases=None), time.time()
    assert "does not record" in Usage().reason_to_keep_name(old, now - 6 * DAY, None)
    assert Usage().reason_to_keep_name(old, now - 8 * DAY, None) is None
