from dataclasses import replace

import pytest

from gpuprov.node.agent.generations import Generation
from gpuprov.workflows.generations.retention import BlindSpot, Usage

RETIRED = Generation(3, [], {}, {}, 1.0, "admin", "gpu1", None, retired=1000.0)


def processes(text):
    usage = Usage()
    usage.add_processes("gpu1", text)
    return usage


@pytest.mark.parametrize(
    ("usage", "changes", "said"),
    [
        (Usage(), {"current": True}, "current"),
        (Usage(), {"previous": True}, "previous"),
        (Usage(), {"retired": None}, "about to be published"),
        (Usage(oldest_job=(999, "7")), {}, "job 7"),
        (processes("uses ml_rome/3"), {}, "a process on gpu1"),
        (processes("hidden 2000\nhidden 999"), {}, "Python on gpu1"),
        (Usage(blind_spots=[BlindSpot("gpu2 could not be asked")]), {}, "gpu2"),
    ],
)
def test_in_doubt_a_generation_is_kept(usage, changes, said):
    assert said in usage.reason_to_keep("ml_rome", replace(RETIRED, **changes))


def test_what_began_after_its_replacement_does_not_keep_it():
    usage = processes("uses ml_rome/30\nuses other_rome/3\nhidden 2000")
    usage.oldest_job = (2000, "8")
    assert usage.reason_to_keep("ml_rome", RETIRED) is None
