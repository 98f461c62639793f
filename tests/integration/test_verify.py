"""The lab has no GPU. A stand-in libcuda computes on the CPU, so these test all around the GPU."""

import json
import signal
import time

import pytest

from tests.integration.warm_root import TINY_ENV

pytestmark = pytest.mark.also_on("24.11")

SITE = """
    scheduler: {partition: gpu, gpu_request: feature, account: mylab}
    login: {nodes: head}
    connection: {queue_wait: 300}
    probe_timeout: 120
    x-system: &system {arch: rome, cpu: zen2, glibc: "2.28", driver: 550.54.15}
    compute:
      a100: {<<: *system, nodes: "gpu[1-2]", gpu: {model: A100, count: 2, type: A100}}
      t4: {<<: *system, nodes: gpu3, gpu: {model: T4, count: 1, type: T4}}
    envs: {tiny: {file: env.yaml}}
"""
CHECK = "computation tiny"


def deployed(make, site):
    lab = make(site, files={"env.yaml": TINY_ENV}, lab="max_time: 5", warm=True)
    done = lab.deploy()
    assert done.returncode == 0, done.stderr
    overlay = lab.lab.folder.overlay.read_text()
    lab.unwaived = {"GPUPROV_OVERLAY": str(lab.folder / "unwaived.yaml")}
    (lab.folder / "unwaived.yaml").write_text("x-" + overlay[overlay.index("waive:") :])
    return lab


@pytest.fixture(scope="module")
def cluster(make_module_lab):
    return deployed(make_module_lab, SITE)


@pytest.fixture
def lab(cluster):
    yield cluster
    cluster.clear_faults()


def verify(lab, *arguments, waived=False):
    env = {} if waived else lab.unwaived
    done = lab.gpuprov("verify", lab.site_file, "--json", *arguments, env=env)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


def rows(report, kind, check=CHECK):
    return [row for row in report[kind] if row["check"] == check]


def verify_jobs(lab):
    return [job for job in lab.jobs() if job["JobName"] == "gpuprov-verify"]


def await_true(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.5)


def test_a_waived_computation_is_unchecked_and_never_passed(lab):
    before = len(verify_jobs(lab))
    status, report = verify(lab, waived=True)
    assert (status, [f for f in report["findings"] if f["severity"] != "info"]) == (3, [])
    [row] = rows(report, "unchecked")
    assert row["nodes"] == ["gpu1", "gpu2", "gpu3"]
    assert row["reason"].startswith("waived: ")
    assert rows(report, "passed") == []
    assert rows(report, "passed", "slurm.gres")[0]["nodes"] == ["gpu1", "gpu2", "gpu3"]
    done = lab.deploy(deploy="deploys/verify.py")
    assert done.returncode == 0, done.stderr
    assert "gpu[1-3]: computation tiny is unchecked: waived" in done.stderr
    assert len(verify_jobs(lab)) == before


def test_each_class_gets_one_job_which_avoids_a_sick_node(lab):
    lab.fault("gpu1", "ecc")
    before = len(verify_jobs(lab))
    status, report = verify(lab)
    assert status == 1
    assert rows(report, "findings", "nvidia.ecc")[0]["nodes"] == ["gpu1"]
    assert rows(report, "passed") == [{"nodes": ["gpu2", "gpu3"], "check": CHECK}], report
    jobs = verify_jobs(lab)[before:]
    placed = {job["NodeList"]: (job["Features"], job["Account"]) for job in jobs}
    assert placed == {"gpu2": ("gpu=A100", "mylab"), "gpu3": ("gpu=T4", "mylab")}


def test_a_wrong_result_is_found_on_its_node_and_fails_the_deploy(lab):
    lab.fault("gpu2", "corrupt")
    status, report = verify(lab, "--every-node", "--limit", "a100")
    [finding] = rows(report, "findings")
    assert (status, finding["nodes"], finding["severity"]) == (1, ["gpu2"], "error")
    assert "ArithmeticError: element 65535" in finding["actual"]
    assert rows(report, "passed")[0]["nodes"] == ["gpu1"]
    assert verify_jobs(lab)[-1]["TresPerNode"].endswith("gpu:2")

    lab.clear_faults()
    lab.fault("gpu3", "corrupt")
    done = lab.deploy(deploy="deploys/verify.py", env=lab.unwaived)
    assert done.returncode == 1
    assert "gpu3: tiny failed the cuda probe" in done.stderr
    assert "computation tiny passed" in done.stderr


def test_a_job_that_waits_is_unchecked_and_leaves_the_queue(lab):
    hog = lab.host("head").check_output(
        "sbatch --parsable -o /dev/null -t 5 -w gpu3 --gres=gpu:1 --wrap 'sleep 300'"
    )

    def queued():
        return lab.slurm("squeue", "-h", "-n", "gpuprov-verify").strip()

    try:
        await_true(lambda: lab.slurm("squeue", "-h", "-j", hog, "-o", "%T").strip() == "RUNNING")
        status, report = verify(lab, "--limit", "t4", "--wait", "2")
        assert (status, rows(report, "passed")) == (3, [])
        assert "within 2 s" in rows(report, "unchecked")[0]["reason"]
        await_true(lambda: not queued())

        process = lab.popen("gpuprov", "verify", lab.site_file, "--limit", "t4", env=lab.unwaived)
        await_true(queued)
        process.send_signal(signal.SIGKILL)
        process.communicate()
        await_true(lambda: not queued())
    finally:
        lab.slurm("scancel", hog)


@pytest.mark.slow
def test_a_node_without_ssh_still_computes_and_a_powered_off_one_sleeps_on(lab):
    lab.fault("gpu3", "sshd-stopped")
    lab.fault("gpu1", "powered-off")
    status, report = verify(lab, "--every-node")
    assert status == 3
    assert rows(report, "passed")[0]["nodes"] == ["gpu2", "gpu3"]
    assert rows(report, "unchecked")[0]["nodes"] == ["gpu1"]
    assert "~" in lab.slurm("sinfo", "-h", "-n", "gpu1", "-o", "%t")


@pytest.mark.slow
@pytest.mark.once
def test_without_a_scheduler_it_runs_on_the_nodes(make_lab):
    site = """
    shared_root: true
    probe_timeout: 120
    compute: {t4: {nodes: "gpu[1-2]", gpu: {model: T4}}}
    envs: {tiny: {file: env.yaml}}
"""
    lab = deployed(make_lab, site)
    lab.fault("gpu2", "corrupt")
    assert rows(verify(lab)[1], "passed")[0]["nodes"] == ["gpu1"]
    status, report = verify(lab, "--every-node")
    assert (status, rows(report, "findings")[0]["nodes"]) == (1, ["gpu2"])
    done = lab.deploy(deploy="deploys/verify.py", env=lab.unwaived)
    assert done.returncode == 0, done.stderr
    assert "gpu1: computation tiny passed" in done.stderr
    everywhere = lab.folder / "every.py"
    everywhere.write_text("from gpuprov.deploys import verify\nverify(every_node=True)")
    done = lab.deploy("--json", deploy=everywhere, env=lab.unwaived)
    assert json.loads(done.stdout)["results"]["failed_hosts"] == ["gpu2"]
    lab.clear_faults()
    lab.fault("gpu1", "ecc")
    assert rows(verify(lab)[1], "passed")[0]["nodes"] == ["gpu2"]
    done = lab.deploy(deploy="deploys/verify.py", env=lab.unwaived)
    assert (done.returncode, "gpu2: computation tiny passed" in done.stderr) == (1, True)


@pytest.mark.slow
def test_health_only_says_why_a_node_without_gpus_has_no_checks(make_lab):
    lab = make_lab("compute: {plain: {nodes: cpu1}}")
    done = lab.gpuprov("verify", lab.site_file, "--health-only")
    assert (done.returncode, "no GPU was found" in done.stdout) == (0, True), done.stdout
