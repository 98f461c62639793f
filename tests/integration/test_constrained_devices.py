"""AMD GPUs under ConstrainDevices=yes. The lab's preloaded library stands in for the cgroup."""

import pytest

from gpuprov.probe.frame import probe_script, read_answers
from gpuprov.probe.state import HARDWARE, NodeState
from tests.integration.building import deployed
from tests.integration.users import as_user, log_of
from tests.integration.warm_root import ROOT, TINY_ENV

pytestmark = pytest.mark.slow

SITE = """
    scheduler: {partition: gpu}
    login: {nodes: head}
    compute: {mi210: {nodes: gpu1, cpu: zen3, gpu: {model: MI210, count: 4}}}
    envs: {main: {file: env.yaml}}
"""
TOPOLOGY = "/sys/class/kfd/kfd/topology/nodes"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    """Another job holds the first GPU, so that it is the first to be read."""
    lab = make_module_lab(SITE, files={"env.yaml": TINY_ENV}, warm=True)
    deployed(lab)
    lab.fault("gpu1", "constrain-devices")
    lab.host("head").check_output("sbatch --gres=gpu:1 --wrap 'sleep 3600'")
    return lab


def test_the_stand_in_hides_other_jobs_gpus_from_jobs_alone(lab):
    read = f"env -i grep -c ^simd_count {TOPOLOGY}/*/properties"
    in_job = lab.host("head").run("srun --gres=gpu:1 sh -c %s", read)
    assert in_job.stderr.count("Operation not permitted") == 3
    assert f"{TOPOLOGY}/2/properties:1" in in_job.stdout
    assert lab.host("gpu1").check_output(read).count(":1") == 5


def test_a_job_finds_its_own_gpus(lab):
    submitted = as_user(lab, "head")("submit_gpu_job python -c pass --n_gpus 2 --wait")
    log = log_of(lab, submitted)
    assert (submitted.rc, log.count("AMD gfx90a")) == (0, 2), log


def test_without_a_scheduler_hidden_gpus_are_not_offered(lab):
    code = (
        f"import sys; sys.path[0] = '{ROOT}/libexec'\n"
        "from gpuprov.node.commands.idle_gpus import local_gpus\n"
        "print([gpu.index for gpu in local_gpus()])"
    )
    python = f"{ROOT}/envs/main_mi210/bin/python"
    assert lab.host("head").check_output(f"srun --gres=gpu:2 {python} -c %s", code) == "[0, 1]"


def test_a_probe_in_a_job_counts_hidden_gpus_and_finds_no_fault(lab):
    probe = probe_script(HARDWARE, 120)
    answers = lab.host("head").check_output("srun --gres=gpu:1 sh -c %s", probe).splitlines()
    amd = NodeState(read_answers(HARDWARE, answers)).amd
    assert (amd.status, [gpu.hidden for gpu in amd.gpus]) == ("ok", [False, True, True, True])
