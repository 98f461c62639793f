"""Jobs on several nodes, scripts' own #SBATCH lines, and --wait, under real Slurm."""

import re
import shlex

import pytest

from tests.integration.building import deployed, eventually
from tests.integration.users import as_user, job_of, log_of
from tests.integration.warm_root import ROOT, TINY_ENV

pytestmark = pytest.mark.also_on("24.11")

SITE = """
    scheduler: {partition: gpu}
    jobs: {gpu_type: A100}
    login: {nodes: head}
    compute:
      old: {nodes: gpu1, arch: haswell, cpu: haswell, gpu: {model: V100, count: 2, type: V100}}
      new: {nodes: "gpu[2-3]", arch: rome, cpu: zen2, gpu: {model: A100, count: 2, type: A100}}
    envs: {main: {file: env.yaml, only: rome}}
"""
SAVES_AND_EXITS = """\
#!/bin/bash
trap 'echo saved; exit 0' TERM USR1
echo "run ${SLURM_RESTART_COUNT:-0}"
[ -z "$SLURM_RESTART_COUNT" ] || exit 5
touch "ready.$SLURM_JOB_ID"
sleep 600 & wait
"""


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(SITE, files={"env.yaml": TINY_ENV}, warm=True)
    deployed(lab)
    return lab


@pytest.fixture(scope="module")
def run(lab):
    return as_user(lab, "head")


def save(run, name, text):
    assert run(f"printf %s {shlex.quote(text)} > {name}").rc == 0


def said(lab, submitted):
    """The lines that the script marked, in order of their text."""
    return sorted(re.findall(r"^@ (.*)", log_of(lab, submitted), re.MULTILINE))


def interrupted(run, *commands, options=""):
    """Submits with --wait, and runs the commands once $job has started its work."""
    save(run, "saves.sh", SAVES_AND_EXITS)
    return run(f"""
        : > said; submit_gpu_job {options} saves.sh --wait > said & waiting=$!
        until job=$(sed -n 's/^Submitted job //p' said); ls | grep -qx "ready.$job"; do
            kill -0 $waiting || break; sleep 0.1
        done
        {"; ".join(commands)}
        wait $waiting; status=$?; cat said; exit $status
    """)


def test_each_node_gets_a_launcher_and_the_same_rendezvous(lab, run):
    names = "$NODE_RANK/$NNODES $PET_NPROC_PER_NODE $SLURM_CPUS_PER_TASK $CUDA_VISIBLE_DEVICES"
    save(run, "show.sh", f'echo "@ $(uname -n) {names} $GPU_PY $MASTER_ADDR:$MASTER_PORT"')
    submitted = run(
        "submit_gpu_job --n_nodes 2 --gpu_type any show.sh --n_gpus 2 --n_threads 3 --wait"
    )
    first, second = said(lab, submitted)
    shared = rf"2 3 0,1 {ROOT}/generations/main_rome/1/bin/python 127\.0\.0\.1:\d+"
    assert re.fullmatch(f"gpu2 0/2 {shared}", first)
    assert second == first.replace("gpu2 0", "gpu3 1")
    assert job_of(lab, submitted)["ExcNodeList"] == "gpu1"


def test_an_interactive_job_has_one_node(run):
    assert run("submit_gpu_job --interactive --n_nodes 2").rc == 2
    assert run("timeout 120 submit_gpu_job --interactive --n_nodes 1 true").rc == 0


def test_one_ranks_failure_ends_the_job_with_its_status(lab, run):
    save(run, "fails.sh", '[ "$RANK/$WORLD_SIZE" = 3/4 ] || sleep 600; exit 7')
    submitted = run("timeout 120 submit_gpu_job --n_nodes 2 --n_tasks 2 fails.sh --wait")
    assert (submitted.rc, job_of(lab, submitted)["ExitCode"]) == (7, "7:0")


def test_a_node_that_lacks_the_folder_or_its_gpus_stops_the_job(lab, run):
    for node in ("head", "gpu2"):
        lab.host(node, "root").check_output("mkdir -m 777 /opt/partly")
    lab.fault("gpu2", "driver-not-loaded")
    try:
        submitted = run("cd /opt/partly && submit_gpu_job --n_nodes 2 echo @ ran --wait")
    finally:
        lab.clear_faults()
    assert (submitted.rc, said(lab, submitted)) == (1, [])
    assert "gpu3 cannot see the folder /opt/partly." in log_of(lab, submitted)
    assert "gpu2: It asked for 1 GPU(s), and 0 can be used" in log_of(lab, submitted)


def test_a_folder_that_the_nodes_cannot_see_is_refused_or_named(lab, run):
    refused = run("mkdir /tmp/mine && cd /tmp/mine && submit_gpu_job true")
    assert (refused.rc, "/tmp/mine is in the /tmp of head" in refused.stderr) == (2, True)
    lab.host("head", "root").check_output("mkdir -m 777 /opt/local")
    script = run("echo > /opt/local/a.sh && submit_gpu_job /opt/local/a.sh --wait")
    assert "cannot see the script /opt/local/a.sh" in log_of(lab, script)
    log = run("submit_gpu_job --sbatch=--output=/opt/local/log true --wait")
    assert "/opt/local is on a local disk of head" in log.stderr
    assert (log.rc != 0, "cannot write to /opt/local" in log.stderr) == (True, True)


def test_a_batch_script_runs_once_as_its_header_says(lab, run):
    header = ["-J theirs -N 2 --ntasks-per-node 2", "--gpus-per-task=1 --mem-per-cpu=1G -t 9"]
    header += ["--export=NONE", "--output=logs/%x-%j.out"]
    body = ["echo @ once", "srun bash -c 'echo @ $(uname -n) $CUDA_VISIBLE_DEVICES $CONDA_PREFIX'"]
    save(run, "theirs.slurm", "\n".join(["#!/bin/sh", *(f"#SBATCH {o}" for o in header), *body]))
    submitted = run("submit_gpu_job --account mine theirs.slurm --time_limit 7 --wait")
    env = f"{ROOT}/generations/main_rome/1"
    tasks = [f"{node} {gpu} {env}" for node in ("gpu2", "gpu3") for gpu in "01"]
    assert said(lab, submitted) == [*tasks, "once"]
    job = job_of(lab, submitted)
    assert (job["JobName"], job["Account"], job["TimeLimit"]) == ("theirs", "mine", "00:07:00")
    assert job["StdOut"].endswith(f"/logs/theirs-{job['JobId']}.out")


def test_a_job_with_several_gpus_has_no_task_count_to_mislead_lightning(lab, run):
    save(run, "tasks.sh", 'echo "@ ${SLURM_NTASKS-none} $PET_NPROC_PER_NODE $SLURM_JOB_NAME"')
    assert said(lab, run("submit_gpu_job tasks.sh --n_gpus 2 --wait")) == ["none 2 tasks"]
    run("sed -i '1i #SBATCH --ntasks=1' tasks.sh")
    assert said(lab, run("submit_gpu_job tasks.sh --n_gpus 2 --wait")) == ["1 2 tasks"]


def test_a_job_does_not_inherit_the_rendezvous_of_the_one_that_submitted_it(lab, run):
    save(run, "next.sh", 'echo "@ ${RANK-none} ${PET_NNODES-none}"')
    parent = run("submit_gpu_job --n_nodes 1 submit_gpu_job --wait -- next.sh --wait")
    child = re.search(r"Log: (.*)", log_of(lab, parent))[1]
    assert lab.path(child).read_text().endswith("@ none none\n")


def test_a_job_whose_dependency_fails_is_cancelled(run):
    first = "$(submit_gpu_job --sbatch=--parsable bash -c 'sleep 1; exit 1')"
    second = run(f"timeout 120 submit_gpu_job --dependency {first} true --wait")
    assert (second.rc, "ended as CANCELLED" in second.stderr) == (1, True), second.stderr


def test_a_cancelled_job_has_not_succeeded_though_its_script_exits_0(lab, run):
    submitted = interrupted(run, "scancel $job")
    assert (submitted.rc, "ended as CANCELLED" in submitted.stderr) == (1, True)
    assert "saved\n" in log_of(lab, submitted)


def test_wait_follows_a_requeue_and_the_log_keeps_both_runs(lab, run):
    # Slurm's credentials for the new run must be dated after the old ones were revoked.
    again = "sleep 2; until scontrol update JobId=$job StartTime=now; do sleep 0.2; done"
    submitted = interrupted(run, "scontrol requeue $job", again)
    assert (submitted.rc, "was requeued" in submitted.stdout) == (5, True)
    assert re.findall(r"^run \d|^saved", log_of(lab, submitted), re.M) == [
        "run 0",
        "saved",
        "run 1",
    ]


def test_a_signal_for_the_batch_shell_reaches_the_script(lab, run):
    submitted = interrupted(run, "scancel --batch -s USR1 $job", options="--sbatch=--signal=B:USR1")
    assert (submitted.rc, log_of(lab, submitted).endswith("saved\n")) == (0, True)


@pytest.mark.slow
def test_wait_reports_a_time_limit(run):
    submitted = interrupted(run, "true", options="--time_limit 1")
    assert (submitted.rc, "ended as TIMEOUT" in submitted.stderr) == (1, True)


@pytest.mark.slow
def test_all_nodes_keep_one_generation_while_another_is_published(lab, run):
    late = "touch waiting; until ls | grep -qx published; do sleep 0.2; done"
    enter = "source activate_gpu_env main; echo @ ${GPUPROV_GENERATION##*/}"
    save(run, "late.sh", f'if [ "$NODE_RANK" = 1 ]; then {late}; fi; {enter}')
    submitted = run("submit_gpu_job --n_nodes 2 late.sh")
    eventually(lambda: run("test -e waiting").rc == 0)
    lab.site_file.write_text(lab.site_file.read_text().replace("main: {", "main: {imports: json, "))
    deployed(lab)
    run("touch published")
    eventually(lambda: job_of(lab, submitted)["JobState"] == "COMPLETED")
    assert said(lab, submitted) == ["1", "1"]
    assert said(lab, run("submit_gpu_job --n_nodes 2 late.sh --wait")) == ["2", "2"]
