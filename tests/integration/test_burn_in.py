"""The lab's stand-in driver makes up noisy figures, so these test all around the GPU."""

import json
import os
import signal
from pathlib import Path

import pytest

from tests.integration.building import eventually, resume, write_site
from tests.integration.connecting import kill_its_ssh

SITE = """
scheduler: {partition: gpu, account: mylab}
login: {nodes: head}
connection: {queue_wait: 120}
probe_timeout: 120
compute:
  h100: {nodes: "gpu[1-8]", cpu: zen4, gpu: {model: H100, count: 8, type: H100}}
"""
ALL = [f"gpu{number}" for number in range(1, 9)]


@pytest.fixture(scope="module")
def cluster(make_module_lab):
    return make_module_lab(SITE, lab="max_time: 5")


@pytest.fixture
def lab(cluster):
    yield cluster
    cluster.clear_faults()
    write_site(cluster, SITE)
    (cluster.site.locks / "burn-in.json").unlink(missing_ok=True)


def burn_in(lab, *arguments):
    done = lab.gpuprov("verify", lab.site_file, "--burn-in=1", "--json", *arguments)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    for kind in ("findings", "unchecked", "passed"):
        report[kind] = [row for row in report[kind] if row["check"].startswith("burn-in")]
    return report


def nodes_with(report, kind, check):
    return [node for row in report[kind] if row["check"] == check for node in row["nodes"]]


def burn_in_jobs(lab):
    return [job for job in lab.jobs() if job["JobName"] == "gpuprov-burn-in"]


def loaded_processes(lab):
    """Those of this lab that have the stand-in driver open."""
    count = 0
    for process in Path("/proc").glob("[0-9]*"):
        try:
            is_ours = (process / "root/.lab/slurm").samefile(lab.lab.folder.common / "slurm")
            count += is_ours and "libcuda.so" in (process / "maps").read_text()
        except OSError:
            continue
    return count


def test_a_slow_gpu_and_a_wrong_one_are_named_among_64(lab, tmp_path):
    lab.fault("gpu3", "slow", 10)
    lab.fault("gpu6", "corrupt")
    before = len(burn_in_jobs(lab))
    report = burn_in(lab, "--html", tmp_path / "page.html", "--prometheus", tmp_path / "m.prom")
    found = {(row["check"], *row["nodes"]): row for row in report["findings"]}
    assert {node for _, node in found} == {"gpu3", "gpu6"}
    slow, wrong = found["burn-in.fp32", "gpu3"], found["burn-in.results", "gpu6"]
    assert slow["actual"].startswith("GPU 0 at 0000:01:00.0 (NVIDIA H100 stand-in): FP32")
    assert slow["expected"].endswith("TFLOPS, as on its peers")
    assert (wrong["severity"], wrong["actual"][:21]) == ("error", "GPU 0 at 0000:01:00.0")

    fp32 = [m for m in report["measurements"] if m["measure"] == "fp32"]
    [named] = [m for m in fp32 if m["verdict"] != "passed"]
    assert (len(fp32), named["node"], named["gpu"], named["unit"]) == (63, "gpu3", 0, "TFLOPS")
    assert named["value"] / named["expected"] == pytest.approx(0.9, abs=0.02)
    assert nodes_with(report, "passed", "burn-in.health") == ALL

    jobs = burn_in_jobs(lab)[before:]
    assert sorted(job["NodeList"] for job in jobs) == sorted([*ALL, "gpu3"])  # the suspect twice
    keys = "Account", "CPUs/Task", "MinMemoryNode", "OverSubscribe"
    assert {tuple(job[key] for key in keys) for job in jobs} == {("mylab", "64", "0", "NO")}
    assert all(job["TresPerNode"].endswith("gpu:8") for job in jobs)
    assert '<circle class="slow"' in (tmp_path / "page.html").read_text()
    assert f'measure="fp32",unit="TFLOPS"}} {named["value"]}\n' in (tmp_path / "m.prom").read_text()


def test_a_drained_node_is_reached_over_ssh_and_a_gpu_in_use_is_unchecked(lab):
    lab.fault("gpu1", "busy", 2)
    sleeper = "sbatch --parsable -o /dev/null -t 5 -w gpu2 --wrap 'sleep 600'"
    job = lab.host("head").check_output(sleeper)
    eventually(lambda: lab.slurm("squeue", "-h", "-j", job, "-o%T").strip() == "RUNNING")
    lab.path("/var/lib/gpu-stand-in/dmesg", "gpu1").chmod(0)
    lab.slurm("scontrol", "update", "NodeName=gpu[1-2]", "State=DRAIN", "Reason=repair")
    before = len(burn_in_jobs(lab))
    try:
        report = burn_in(lab, "--limit", "gpu[1-2]")
        assert lab.slurm("sinfo", "-hn", "gpu1", "-o%t %E").strip() == "drain repair"
    finally:
        lab.slurm("scancel", job)
        resume(lab, "gpu[1-2]")
    assert (report["findings"], len(burn_in_jobs(lab))) == ([], before)
    said = {r["nodes"][0]: r["reason"] for r in report["unchecked"] if "results" in r["check"]}
    assert said == {
        "gpu1": "GPU 2 at 0000:03:00.0 (NVIDIA H100 stand-in): another process uses it",
        "gpu2": "it is draining, and still has jobs",
    }
    assert nodes_with(report, "passed", "burn-in.fp32") == ["gpu1"]
    assert nodes_with(report, "unchecked", "burn-in.to-host") == ["gpu1"]
    assert os.geteuid() or nodes_with(report, "unchecked", "burn-in.health") == ["gpu1"]


@pytest.mark.parametrize(
    "how",
    [
        signal.SIGINT,
        pytest.param(signal.SIGKILL, marks=pytest.mark.slow),
        pytest.param("connection", marks=pytest.mark.slow),
    ],
)
def test_no_gpu_stays_loaded_and_no_job_queued_after_an_interruption(lab, how):
    """gpu1 is loaded over ssh and gpu2 by a job, and the job for gpu3 waits."""
    sleeper = "sbatch --parsable -o /dev/null -t 5 -w gpu3 --wrap 'sleep 600'"
    hog = lab.host("head").check_output(sleeper)
    lab.slurm("scontrol", "update", "NodeName=gpu1", "State=DRAIN", "Reason=repair")

    def queue():
        return sorted(lab.slurm("squeue", "-h", "-n", "gpuprov-burn-in", "-o%T").split())

    command = "gpuprov", "verify", lab.site_file, "--burn-in=170", "--limit", "gpu[1-3]"
    process = lab.popen(*command, start_new_session=True)
    try:
        eventually(lambda: loaded_processes(lab) == 16 and queue() == ["PENDING", "RUNNING"])
        if how == "connection":
            kill_its_ssh(process.pid)
        else:
            (os.killpg if how == signal.SIGINT else os.kill)(process.pid, how)
        output = process.communicate(timeout=60)[0]
        eventually(lambda: not (loaded_processes(lab) or queue()), seconds=60)
        assert "Traceback" not in output
        assert how != "connection" or "unchecked  gpu1  burn-in.results" in output
    finally:
        process.kill()
        lab.slurm("scancel", hog)
        resume(lab, "gpu1")


def test_without_a_scheduler_a_lone_gpu_is_judged_by_its_history_and_a_floor(make_lab):
    site = """
    probe_timeout: 120
    compute:
      amd: {nodes: mi, gpu: {model: MI250X, count: 1}}
      v100: {nodes: box, gpu: {model: V100, count: 1}, burn_in: {floors: {tensor: 600}}}
    """
    lab = make_lab(site)
    first = lab.gpuprov("verify", lab.site_file, "--burn-in=1")
    assert first.returncode == 3, first.stdout + first.stderr
    assert "v100: NVIDIA V100 stand-in" in first.stdout
    assert "box,mi  burn-in.fp32: measured but not judged" in first.stdout
    assert "mi  the burn-in has never been tested on a real AMD GPU" in first.stdout

    lab.fault("box", "slow", 10)
    found = {row["check"]: row for row in burn_in(lab, "--limit", "box")["findings"]}
    assert found["burn-in.fp32"]["expected"].endswith("as in its own history")
    assert found["burn-in.tensor"]["expected"] == "600 TFLOPS, the site's floor"
    forgotten = burn_in(lab, "--limit", "box", "--reset-history")
    assert [row["check"] for row in forgotten["findings"]] == ["burn-in.tensor"]
    assert '"node": "mi"' in (lab.site.locks / "burn-in.json").read_text()


@pytest.mark.slow
def test_errors_that_appear_under_load_are_reported(lab):
    process = lab.popen("gpuprov", "verify", lab.site_file, "--burn-in=8", "--limit", "gpu1")
    eventually(lambda: loaded_processes(lab) == 8)
    lab.fault("gpu1", "xid", 48)
    lab.fault("gpu1", "ecc", 2)
    output = process.communicate()[0]
    assert "since the burn-in began: GPU 0000:01:00.0: Xid 48" in output
    assert "since the burn-in began: GPU 0000:01:00.0: 2 uncorrected ECC errors" in output


@pytest.mark.slow
def test_100_healthy_fleets_raise_no_alarm(lab):
    for seed in range(100):
        lab.fault("gpu[1-8]", "seed", seed)
        report = burn_in(lab, "--reset-history", "--no-all-reduce")
        assert (report["findings"], report["unchecked"]) == ([], []), seed
        assert sum(m["verdict"] == "passed" for m in report["measurements"]) == 64 * 6
