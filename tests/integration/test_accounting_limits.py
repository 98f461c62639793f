"""Builds, checks and users' jobs at the limits of a QOS. These run in order on one cluster."""

import json

import pytest

from tests.integration.building import build_jobs, deployed, eventually, generation, refused
from tests.integration.connecting import connecting, in_fleet, probe
from tests.integration.maintaining import read_until
from tests.integration.test_strict_sites import verified
from tests.integration.users import as_user
from tests.integration.warm_root import ROOT, TINY_ENV

pytestmark = pytest.mark.slow

SITE = """
    scheduler: {partition: gpu, account: mylab}
    login: {nodes: head}
    connection: {queue_wait: 300}
    probe_timeout: 120
    x-node: &node {glibc: "2.28", driver: 550.54.15, gpu: {model: A100, count: 1}}
    compute:
      haswell: {<<: *node, nodes: gpu1, cpu: haswell}
      skylake: {<<: *node, nodes: gpu2, cpu: skylake_avx512}
      rome: {<<: *node, nodes: gpu3, cpu: zen2}
    envs: {tiny: {file: env.yaml}}
"""
NODES = ["gpu1", "gpu2", "gpu3"]
TOO_LONG = "QOSMaxWallDurationPerJobLimit"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    settings = "slurm: {version: 24.11, accounting: true}"
    return make_module_lab(SITE, files={"env.yaml": TINY_ENV}, lab=settings, warm=True)


@pytest.fixture
def limit(lab):
    def set_limit(name, value):
        lab.slurm("sacctmgr", "-i", "modify", "qos", "normal", "set", f"{name}={value}")
        names.add(name)

    names = set()
    yield set_limit
    for name in list(names):
        set_limit(name, -1)
    lab.slurm("scancel", "--partition=gpu")
    eventually(lambda: not lab.slurm("squeue", "--noheader"))


def test_a_build_that_can_never_start_is_withdrawn(lab, limit):
    limit("MaxWall", 60)
    said = refused(lab)
    assert said.count(TOO_LONG) >= 3
    assert "scheduler.build" in said
    assert [job["JobState"] for job in build_jobs(lab)] == ["CANCELLED"] * 3


def test_a_queue_that_other_jobs_fill_is_named(lab, limit):
    limit("MaxSubmitJobsPerUser", 1)
    lab.host("head").check_output("sbatch --hold --wrap true")
    assert refused(lab).count("QOSMaxSubmitJobPerUserLimit") >= 3
    answers = probe(lab, connecting(lab, via="slurm"))
    assert all("QOSMaxSubmitJobPerUserLimit" in answers[node]["reason"] for node in NODES)


def test_builds_take_turns(lab, limit):
    limit("MaxSubmitJobsPerUser", 1)
    deployed(lab)
    # The withdrawn builds had the first number. A refused one takes none.
    assert [generation(lab, f"tiny_{arch}") for arch in lab.site.archs] == [2, 2, 2]
    assert not json.loads(lab.gpuprov("drift", lab.site_file, "--json").stdout)["findings"]


def test_checks_take_turns(lab, limit):
    limit("MaxSubmitJobsPerUser", 1)
    before = len(lab.jobs())
    report = verified(lab, "--burn-in=2")
    assert not [row for row in report["unchecked"] if "Slurm" in row["reason"]]
    ran = [job for job in lab.jobs()[before:] if job["JobState"] == "COMPLETED"]
    for name in ("gpuprov-verify", "gpuprov-burn-in"):
        assert {job["NodeList"] for job in ran if job["JobName"] == name} == set(NODES)


@pytest.mark.parametrize("fan_out", ["always", "never"])
def test_the_connectors_commands_take_turns(lab, limit, fan_out):
    limit("MaxSubmitJobsPerUser", 1)
    answers = probe(lab, connecting(lab, via="slurm", fan_out=fan_out), "sleep 2; hostname")
    assert [answers[node] for node in NODES] == NODES


def test_an_upload_that_had_to_wait_is_whole(lab, limit):
    limit("MaxSubmitJobsPerUser", 1)
    body = f"""
        import io
        from gpuprov.concurrency import in_parallel
        data = bytes(range(256)) * 8192
        upload = lambda node: fleet.shell(node).upload(io.BytesIO(data), "/tmp/data")
        result = in_parallel(upload, {NODES})
    """
    in_fleet(lab, body, connecting(lab, via="slurm"))
    for node in NODES:
        assert lab.path("/tmp/data", node).read_bytes() == bytes(range(256)) * 8192


def test_a_check_that_a_limit_held_back_names_it(lab, limit):
    limit("MaxWall", 1)
    report = verified(lab, "--limit=gpu1", "--wait=8", "--burn-in=120")
    held = {row["check"].split()[0] for row in report["unchecked"] if TOO_LONG in row["reason"]}
    assert held == {"computation", "burn-in.results"}


@pytest.mark.parametrize("command", ["submit_gpu_job --wait true", "gpu_sshd start --wait"])
def test_a_user_who_waits_in_vain_is_told(lab, limit, command):
    limit("MaxWall", 60)
    as_user(lab, "head")("mkdir -p -m 700 .ssh; cp /.lab/ssh/users/$USER.pub .ssh/authorized_keys")
    line = f"timeout 120 {ROOT}/bin/{command} --time_limit 61"
    with lab.popen("ssh", "labuser@head", line) as waiting:
        assert TOO_LONG in read_until(waiting, "will not start")
        limit("MaxWall", 61)
        assert waiting.wait() == 0, waiting.stdout.read()
