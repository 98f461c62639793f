"""Each switch under `slurm:` in lab.yaml has its effect, on real Slurm."""

import re

import pytest

from gpuprov.errors import InputError
from tests.integration.connecting import eventually
from tests.integration.lab_processes import LOOPBACK, listeners

pytestmark = pytest.mark.slow

SITE = """
    scheduler: {partition: gpu, account: mylab, qos: high}
    login: {nodes: head}
    compute:
      rome: {nodes: "gpu[1-2]", gpu: {model: A100, count: 2, type: A100}}
      skylake: {nodes: old1, partition: old}
"""


@pytest.fixture(params=["20.11", "22.05", "24.11"])
def version(request):
    return request.param


@pytest.fixture
def lab_with(make_lab, version):
    """22.05 is this machine's own."""
    choice = "" if version == "22.05" else f"version: {version}, "
    return lambda switches: make_lab(SITE, lab=f"slurm: {{{choice}{switches}}}")


def refusal(head, options):
    done = head.run(f"sbatch -o /dev/null {options} --wrap true")
    assert done.failed
    return done.stderr


def submit(head, options, command="true"):
    job = head.check_output(f"sbatch --parsable -o /dev/null {options} --wrap %s", command)
    return job.partition(";")[0]


def await_job(head, job, expected):
    eventually(lambda: head.check_output(f"squeue -h -t all -j {job} -o '%T %r'") == expected)


def test_the_version_is_real_and_so_is_its_overlap(lab_with, version):
    lab = lab_with("")
    head = lab.host("head")
    assert head.check_output("sinfo --version").split()[-1].startswith(version)
    assert f"Version={version}" in lab.slurm("scontrol", "show", "node", "gpu1")
    job = submit(head, "--gres=gpu:1", "sleep 600")
    await_job(head, job, "RUNNING None")
    step = f"srun --jobid={job} --overlap"
    head.check_output(f"setsid -f {step} sh -c 'touch first; sleep 600' >/dev/null 2>&1")
    eventually(lambda: head.file("first").exists)
    assert head.run(f"{step} --immediate=2 true").succeeded == (version != "20.11")
    assert head.run(f"{step} --immediate=2 --gres=none true").succeeded


def test_a_plugin_rewrites_partitions(lab_with):
    head = lab_with("force_partition: old").host("head")
    assert head.check_output("srun -p gpu hostname") == "old1"


def test_variables_reach_every_shell(lab_with):
    lab = lab_with("variables: {SBATCH_PARTITION: old}")
    head = lab.host("head")
    submit(head, "")
    head.check_output("env -i bash -lc 'sbatch -o /dev/null --wrap true'")
    assert [job["Partition"] for job in lab.jobs()] == ["old", "old"]


def test_memory_requests_are_refused_and_gpus_are_no_gres(lab_with):
    head = lab_with("refuse_memory: true, gres: false").host("head")
    for option in ("--mem=1G", "--mem=0", "--mem-per-cpu=1G"):
        assert "may not request memory" in refusal(head, option)
    assert "Invalid generic resource" in refusal(head, "--gres=gpu:1")
    assert head.check_output("sinfo -hp gpu -o %G") == "(null)"
    assert head.check_output("srun nvidia-smi -L").count("A100") == 2


def test_jobs_need_a_constraint_and_a_reservation(lab_with):
    head = lab_with("require: {constraint: gpu, reservation: course}").host("head", "labuser")
    assert "need --constraint=gpu" in refusal(head, "--reservation=course -C gpu=A100")
    assert "need --reservation=course" in refusal(head, "-C gpu")
    assert "reservation is invalid" in refusal(head, "-C gpu --reservation=other")
    assert head.check_output("srun -C 'gpu&rome' --reservation=course hostname") == "gpu1"


def test_jobs_need_a_cluster(lab_with):
    lab = lab_with("require: {cluster: accel}")
    head = lab.host("head")
    assert "invalid partition" in refusal(head, "-p gpu").lower()
    assert "gpu1" not in head.run("sinfo -N; scontrol show nodes").stdout
    listed = head.run("sinfo -M accel -N")
    assert "gpu1" in listed.stdout
    assert not listed.stderr  # It loads every select plugin that it finds.
    job = head.check_output("sbatch --parsable -M accel -o out --wrap 'srun hostname'")
    assert job.endswith(";accel")
    eventually(lambda: head.run("cat out").stdout == "gpu1\n")
    assert head.check_output("srun --clusters=accel -p old hostname") == "old1"
    assert set(listeners(lab)) == {LOOPBACK}


@pytest.mark.parametrize("enforced", ["true", "false"])
def test_the_limits_of_every_listed_partition_can_be_enforced(lab_with, enforced):
    debug = "partitions: {debug: {nodes: gpu1, max_time: 10}}"
    head = lab_with(f"{debug}, enforce_part_limits: {enforced}").host("head")
    assert head.check_output("sinfo -hp debug -o '%N %l'") == "gpu1 10:00"
    assert head.check_output("srun -p gpu,debug -w gpu1 -t 10 hostname") == "gpu1"
    longer = head.run("srun -p gpu,debug -w gpu1 -t 11 hostname")
    assert ("time limit is invalid" in longer.stderr) == longer.failed == (enforced == "true")


def test_cloud_nodes_are_hidden_until_a_job_wakes_them(lab_with, version):
    lab = lab_with("cloud: gpu2")
    head = lab.host("head")
    is_shown = "NodeName=gpu2" in head.check_output("scontrol --all show nodes")
    assert is_shown == (version == "24.11")
    assert lab.run("ssh", "gpu2", "true").returncode == 255
    assert head.check_output("srun -w gpu2 hostname") == "gpu2"
    assert "CLOUD" in head.check_output("scontrol show node gpu2")


@pytest.mark.parametrize(
    ("module", "words"),
    [
        ("pam_slurm", r"Access denied: user labadmin \(uid=\d+\) has no active jobs on this node"),
        ("pam_slurm_adopt", "Access denied by pam_slurm_adopt: you have no active jobs"),
    ],
    ids=["old", "adopt"],
)
def test_ssh_needs_a_job(lab_with, module, words):
    lab = lab_with(f"pam: {module}")
    refused = lab.run("ssh", "gpu1", "true")
    assert refused.returncode == 255
    assert re.search(words, refused.stderr)
    head = lab.host("head")
    await_job(head, submit(head, "-w gpu1", "sleep 600"), "RUNNING None")
    logins = "gpu1", "gpu2", "labuser@gpu1", "root@gpu2"
    assert [lab.run("ssh", to, "true").returncode for to in logins] == [0, 255, 255, 0]


def test_accounts_qos_and_limits_are_enforced(lab_with):
    limits = "{normal: {MaxWall: 30, MaxTRESPerJob: gres/gpu=1}, high: {MaxSubmitJobsPerUser: 1}}"
    lab = lab_with(f"accounting: {{accounts: own, qos: {limits}}}")
    head = lab.host("head", "labuser")
    assert "Invalid account" in refusal(head, "-A theirs")
    assert "Invalid qos" in refusal(head, "-q low")
    await_job(head, submit(head, "-t 31"), "PENDING QOSMaxWallDurationPerJobLimit")
    await_job(head, submit(head, "--gres=gpu:2"), "PENDING QOSMaxGRESPerJob")
    job = submit(head, "-A mylab -q high --gres=gpu:1", "sleep 600")
    assert "QOSMaxSubmitJobPerUserLimit" in refusal(head, "-q high")
    await_job(head, job, "RUNNING None")
    record = "sacct -nXP -o Account,QOS,State"
    jobs = ["own|normal|PENDING", "own|normal|PENDING", "mylab|high|RUNNING"]
    eventually(lambda: head.check_output(record).splitlines() == jobs)
    assert "gres/gpu=1" in head.check_output(f"sacct -nXP -j {job} -o AllocTRES")
    assert set(listeners(lab)) == {LOOPBACK}
    assert lab.host("lab-controller", "labuser").run("ls /run/mysqld").failed


def test_associations_per_partition_refuse_lists_of_partitions(lab_with, version):
    head = lab_with("accounting: {per_partition: true}").host("head")
    assert head.check_output("srun -p old hostname") == "old1"
    both = head.run("sbatch -o /dev/null -p gpu,old --wrap true").stderr
    assert ("Multiple partition job request not supported" in both) == (version != "20.11")


def test_a_limit_that_slurm_does_not_know_is_named(make_lab):
    with pytest.raises(InputError, match=r"lab\.yaml:2: .*Unknown option: Longest=5"):
        make_lab(SITE, lab="slurm: {accounting: {qos: {normal: {Longest: 5}}}}")
