"""What builds in the queue cost slurmctld, by its own count."""

import re
import time

import pytest

from tests.integration.building import ONE_ARCH, eventually
from tests.integration.warm_root import TINY_ENV

pytestmark = pytest.mark.slow

ENVS = "envs: {a: {file: env.yaml}, b: {file: env.yaml}, c: {file: env.yaml}}"


def requests(lab):
    """By type or user, since the last reset."""
    counts = re.findall(r"(?m)^\s+(\w+)\s+\(\s*\d+\) count:(\d+)", lab.slurm("sdiag"))
    return {name: int(count) for name, count in counts}


def next_question(lab):
    """When it came, and the requests up to then."""
    lab.slurm("sdiag", "--reset")
    eventually(lambda: time.sleep(1) or requests(lab).get("REQUEST_PARTITION_INFO"))
    at = time.monotonic()
    time.sleep(5)  # for any other build's
    return at, requests(lab)


@pytest.mark.also_on("24.11")
def test_waiting_builds_cost_at_most_70_requests_an_hour_and_none_for_the_whole_queue(make_lab):
    lab = make_lab(ONE_ARCH + ENVS, files={"env.yaml": TINY_ENV}, warm=True)
    lab.slurm("scontrol", "update", "PartitionName=gpu", "State=DOWN")
    with lab.popen("pyinfra", "-y", lab.inventory, "deploys/gpu_env.py") as deploy:
        try:
            queued = set()
            for line in deploy.stdout:
                queued.update(re.findall(r"queued as job (\d+)", line))
                if len(queued) == 3:
                    break
            assert len(queued) == 3
            (first, _), (second, counted) = next_question(lab), next_question(lab)
            jobs = {name: n for name, n in counted.items() if name.startswith("REQUEST_JOB") and n}
            assert jobs == {"REQUEST_JOB_USER_INFO": 1}
            hourly = counted[lab.lab.running().plan.admin] * 3600 / (second - first)
            print(f"{hourly:.0f} requests an hour: {counted}")
            assert hourly <= 70

            lab.slurm("sdiag", "--reset")
            lab.slurm("scontrol", "update", "PartitionName=gpu", "State=UP")
            assert any("running as job" in line for line in deploy.stdout)
            assert not requests(lab).get("REQUEST_JOB_USER_INFO"), "the job's own files tell"
            output = deploy.stdout.read()
            assert (deploy.wait(), output.count("published generation 1")) == (0, 3), output
        finally:
            deploy.kill()
