"""Real deploys, interrupted. GPUPROV_FAULT_SEED chooses which fault meets which step."""

import os
import random
import traceback
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain

import pytest

from tests.faults import faults
from tests.faults.mirror import DAMAGES

SEED = int(os.environ.get("GPUPROV_FAULT_SEED", "1"))
AT_LEAST = 100
LABS = 3  # Much of a trial is waiting for Slurm.


@pytest.mark.parametrize(
    ("words", "fault"),
    [
        ("authorized_keys.", faults.fill_the_disk),
        ("sbatch", faults.reboot_the_login_node),
        ("env true", faults.cancel_the_job),
        ("libz.so.1 appears", faults.reboot_the_compute_node),
    ],
    ids=["keys", "submission", "check", "linking"],
)
def test_an_interrupted_deploy_loses_nothing(cluster, words, fault):
    step = next(step for step in cluster.steps if words in step.what)
    assert faults.interrupt(cluster, step, fault) == "stopped"


def schedule(steps):
    """Spoilt downloads, then rounds of every step in turn, each time with another fault."""
    for damage in DAMAGES:
        for client, whose in (("curl", "the node's"), ("", "every")):
            trial = partial(faults.spoil_the_download, damage=damage, client=client)
            yield f"{whose} download {damage}", trial
    turns = {}
    for step in steps:
        turns[step] = [*faults.ANYWHERE, *(faults.IN_THE_JOB if step.node == "gpu1" else ())]
        random.Random(f"{SEED} {step}").shuffle(turns[step])
    for turn in range(len(faults.ANYWHERE)):
        for step in steps:
            fault = turns[step][turn]
            yield f"{fault.__name__} at {step}", partial(faults.interrupt, step=step, fault=fault)


@pytest.mark.slow
def test_no_interruption_at_any_step_loses_anything(cluster, make_cluster, capsys):
    trials, tally = deque(schedule(cluster.steps)), Counter()
    enough = max(AT_LEAST, 2 * len(DAMAGES) + len(cluster.steps))

    def hits():
        return tally["stopped"] + tally["survived"] + tally["LOST"]

    def work(own):
        if own is not cluster:
            own.rehearsed()
        while trials and hits() < enough:
            name, trial = trials.popleft()
            try:
                verdict, why = trial(own), ""
            except AssertionError:
                verdict, why = "LOST", f"\n{traceback.format_exc()}"
            tally[verdict] += 1
            print(f"{hits():4} {verdict:8} {name}{why}", flush=True)

    with capsys.disabled(), ThreadPoolExecutor(LABS) as pool:
        print(f"\nseed {SEED}, {len(cluster.steps)} steps", flush=True)
        list(pool.map(work, chain([cluster], (make_cluster() for _ in range(LABS - 1)))))
        print(f"{hits()} interruptions, {tally['LOST']} lost: {dict(tally)}")
    assert not tally["LOST"]
    assert hits() >= enough
