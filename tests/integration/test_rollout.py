"""Upgrading drivers under real Slurm, with the real apt. GPUs and reboots are stand-ins."""

import json
import re
import signal
import threading
import time
from contextlib import contextmanager

import pytest

from tests.integration.administering import NEW, OLD, Admin
from tests.integration.building import deployed, eventually, generation
from tests.integration.maintaining import (
    RECORD,
    boot_id,
    cluster,
    declare,
    edit,
    gpu_node,
    install_findings,
    loaded,
    needs_root,
    out_of_service,
    read_until,
    rollout,
    start_rollout,
)
from tests.integration.warm_root import ROOT

pytestmark = [needs_root, pytest.mark.also_on("24.11")]


def phases(said, node):
    return re.findall(rf"(?m)^\d\d:\d\d:\d\d  {node}  (\w+)", said)


def submit(lab, command, *options):
    sbatch = "sbatch --parsable --no-requeue -o /dev/null -D / --gres=gpu:1"
    return lab.host("head").check_output(f"{sbatch} {' '.join(options)} --wrap %s", command)


@contextmanager
def repeating(action, seconds):
    stop, errors = threading.Event(), []

    def loop():
        try:
            while not stop.wait(seconds):
                action()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=loop)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert not errors


def test_a_rollout_waits_for_the_job_and_leaves_no_drift(make_lab):
    lab = cluster(make_lab, "gpu[1-2]")
    job = submit(lab, "until [ -e /tmp/go ]; do sleep 0.2; done; nvidia-smi -L", "-w gpu1")
    eventually(lambda: lab.jobs()[-1]["JobState"] == "RUNNING")
    declare(lab)

    plan = rollout(lab, "--dry", "--batch", "2")
    assert "Wave 1: gpu2\nWave 2: gpu1\n" in plan
    assert f"job {job}" in gpu_node(lab, "--limit", "gpu1", status=1)
    assert (out_of_service(lab), loaded(lab, "gpu2")) == ({}, OLD)

    first = start_rollout(lab)
    said = read_until(first, f"gpu1  waiting for job {job}")
    assert out_of_service(lab) == {"gpu1": "gpuprov rollout: draining"}
    lab.slurm("sdiag", "--reset")
    time.sleep(2)
    assert not re.search(r"REQUEST_JOB_INFO .* count:[1-9]", lab.slurm("sdiag")), "the whole queue"
    second = lab.gpuprov("rollout", lab.site_file, "-y")
    assert second.returncode == 1
    assert f"(process {first.pid}) is changing drivers" in second.stderr
    assert (loaded(lab, "gpu1"), loaded(lab, "gpu2")) == (OLD, NEW)

    lab.host("gpu1").check_output("touch /tmp/go")
    said += first.communicate(timeout=600)[0]
    assert first.returncode == 0, said
    assert " ".join(phases(said, "gpu2")) == "draining installing rebooting proving resuming done"
    assert "computation" not in said
    assert lab.jobs()[-1]["JobState"] == "COMPLETED"
    assert (out_of_service(lab), loaded(lab, "gpu1"), install_findings(lab)) == ({}, NEW, {})
    assert not lab.host("gpu1").file(RECORD).exists
    assert not list(lab.path(f"{ROOT}/state").glob("rollout.*"))
    assert "There is nothing to change" in rollout(lab)


@pytest.mark.slow
def test_8_nodes_are_upgraded_under_a_stream_of_jobs(make_lab):
    lab = cluster(make_lab, "gpu[1-8]")
    before = len(lab.jobs())
    head, samples = lab.host("head"), []
    job = "for i in 1 2 3 4; do nvidia-smi -L || exit 1; sleep 1; done"

    def keep_the_queue_full():
        if head.check_output("squeue -h -t pending | wc -l") == "0":
            submit(lab, job, "--array=1-8", "--gres=gpu:2")

    def sample():
        samples.append((time.time(), out_of_service(lab)))

    with repeating(keep_the_queue_full, 1), repeating(sample, 0.3):
        eventually(lambda: head.check_output("sinfo -h -t idle -o %D") in ("", "0"))
        declare(lab)
        process = start_rollout(lab, "--batch", "3")
        events = [(time.time(), line) for line in process.stdout]
        assert process.wait() == 0, events
        time.sleep(5)
    eventually(lambda: not head.check_output("squeue -h"))

    jobs = lab.jobs()[before:]
    assert len(jobs) > 50
    assert {each["JobState"] for each in jobs} == {"COMPLETED"}
    assert max(len(nodes) for _, nodes in samples) == 3
    assert list(next(nodes for _, nodes in samples if nodes)) in [[f"gpu{n}"] for n in range(1, 9)]
    assert sum("waiting for job" in line for _, line in events) >= 4
    for node in (f"gpu{n}" for n in range(1, 9)):
        [changed], [proven] = (
            [at for at, line in events if f"  {node}  {phase}" in line]
            for phase in ("installing", "resuming")
        )
        on_node = [each for each in jobs if each["NodeList"] == node]
        spans = [(_time(each["StartTime"]), _time(each["EndTime"])) for each in on_node]
        assert all(end <= changed or start >= int(proven) for start, end in spans)
        assert any(end <= changed for _, end in spans)
        assert any(start >= int(proven) for start, _ in spans)
        assert loaded(lab, node) == NEW
    assert (out_of_service(lab), install_findings(lab)) == ({}, {})


def _time(text):
    return time.mktime(time.strptime(text, "%Y-%m-%dT%H:%M:%S"))


@pytest.mark.slow
@pytest.mark.once
@pytest.mark.parametrize("system", ["debian12", "rocky9"])
@pytest.mark.parametrize(
    ("fault", "cause"), [("package-fails", "gpuprov-driver.log"), ("bad-driver", "GPU 0")]
)
def test_a_failure_stops_it_after_one_node_which_gets_its_driver_back(
    make_lab, system, fault, cause
):
    lab = cluster(make_lab, "gpu[1-3]", envs=False, system=system)
    declare(lab)
    lab.fault("gpu[1-3]", fault, NEW)
    boots = [boot_id(lab, node) for node in ("gpu2", "gpu3")]

    said = rollout(lab, "--batch", "3", status=1)

    assert cause in said
    assert f"It passed with driver {OLD} again, and is in service" in said
    assert "Not done: gpu[1-3]" in said
    assert phases(said, "gpu2") == phases(said, "gpu3") == []
    assert [boot_id(lab, node) for node in ("gpu2", "gpu3")] == boots
    assert (out_of_service(lab), loaded(lab, "gpu1")) == ({}, OLD)
    declare(lab, OLD)
    assert install_findings(lab, "--limit", "gpu1") == {}


@pytest.mark.slow
def test_a_node_that_passes_with_neither_driver_stays_drained_until_it_is_mended(make_lab):
    lab = cluster(make_lab, "gpu[1-2]")
    declare(lab)
    lab.fault("gpu1", "corrupt")

    said = rollout(lab, status=1)

    assert f"Driver {OLD} did not pass either" in said
    assert list(out_of_service(lab)) == ["gpu1"]
    assert out_of_service(lab)["gpu1"].startswith("gpuprov rollout: failed: ")
    assert loaded(lab, "gpu2") == OLD
    lab.clear_faults()
    assert "Done: gpu[1-2]" in rollout(lab)
    assert out_of_service(lab) == {}


@pytest.mark.slow
def test_an_env_that_cannot_be_entered_fails_the_proof(make_lab):
    lab = cluster(make_lab, "gpu[1-2]")
    declare(lab)
    python = lab.path(f"{ROOT}/generations/tiny_hopper/1/bin/python")
    python.unlink()
    python.write_text("#!/bin/sh\necho broken >&2; exit 1\n")
    python.chmod(0o755)
    assert "computation tiny" in rollout(lab, status=1)
    assert list(out_of_service(lab)) == ["gpu1"]


@pytest.mark.slow
def test_a_node_that_does_not_come_back_stops_it(make_lab):
    lab = cluster(make_lab, "gpu[1-3]", envs=False)
    declare(lab)
    edit(lab, "reboot_timeout: 120", "reboot_timeout: 10")
    lab.fault("gpu1", "no-boot")

    for _ in range(2):
        said = rollout(lab, "--batch", "3", status=1)
        assert "did not come back within 10 s" in said
        assert list(out_of_service(lab)) == ["gpu1"]
        assert "failed: it did not come back" in out_of_service(lab)["gpu1"]
        assert (loaded(lab, "gpu2"), loaded(lab, "gpu3")) == (OLD, OLD)

    edit(lab, "reboot_timeout: 10", "reboot_timeout: 120")
    lab.clear_faults()
    assert "Done: gpu[1-3]" in rollout(lab, "--batch", "3")
    assert (out_of_service(lab), install_findings(lab)) == ({}, {})


@pytest.fixture(scope="module")
def pair(make_module_lab):
    return cluster(make_module_lab, "gpu[1-2]", envs=False)


@pytest.mark.slow
@pytest.mark.once
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["killed", "ctrl-c"])
@pytest.mark.parametrize(
    ("phase", "delay"),
    [
        *(("draining", 0), ("draining", 0.4), ("waiting for job", 0)),
        *(("installing", 0), ("installing", 1.5), ("installing", 3)),
        *(("rebooting", 0), ("rebooting", 0.7), ("rebooting", 1.7)),
        *(("proving", 0.5), ("resuming", 0), ("resuming", 0.15)),
    ],
)
def test_interrupted_in_each_phase_it_converges(pair, how, phase, delay):
    lab, wanted = pair, NEW if loaded(pair, "gpu1") == OLD else OLD
    declare(lab, wanted)
    if phase == "waiting for job":
        job = submit(lab, "sleep 15; nvidia-smi -L", "-w gpu1")
    process = start_rollout(lab, "--limit", "gpu1")
    read_until(process, f"gpu1  {phase}")
    time.sleep(delay)
    process.send_signal(how)
    said = process.communicate(timeout=120)[0]
    assert "Traceback" not in said
    if how == signal.SIGINT and "Done" not in said:
        assert (process.returncode, "Run the same command" in said) == (130, True)

    rollout(lab, "--limit", "gpu1")

    assert (loaded(lab, "gpu1"), out_of_service(lab)) == (wanted, {})
    assert install_findings(lab, "--limit", "gpu1") == {}
    assert not lab.host("gpu1").file(RECORD).exists
    if phase == "waiting for job":
        assert {each["JobId"]: each["JobState"] for each in lab.jobs()}[job] == "COMPLETED"


@pytest.mark.slow
@pytest.mark.once
def test_the_lock_of_a_controller_that_died_elsewhere_is_taken_over(pair):
    lab, wanted = pair, NEW if loaded(pair, "gpu2") == OLD else OLD
    declare(lab, wanted)
    for node in ("gpu1", "gpu2"):
        Admin(lab, node)(
            "mkdir -p /var/lib/gpuprov; ln -sfT ada@laptop:7 /var/lib/gpuprov/rollout.lock"
        )
    said = rollout(lab, "--limit", "gpu2", env={"GPUPROV_LOCK_STALE_SECONDS": "4"})
    assert said.count("ada@laptop (process 7) holds the lock") == 1
    assert loaded(lab, "gpu2") == wanted


@pytest.mark.slow
def test_it_resumes_no_node_that_somebody_else_drained(make_lab):
    lab = cluster(make_lab, "gpu[1-4]", envs=False)
    declare(lab)
    lab.slurm("scontrol", "update", "NodeName=gpu1", "State=DRAIN", "Reason=fan; ticket 7")
    lab.slurm("scontrol", "update", "NodeName=gpu2", "State=DOWN", "Reason=new DIMM")
    assert "Wave 1: gpu3\nWave 2: gpu[1,4]\nWave 3: gpu2" in rollout(lab, "--dry", "--batch", "2")

    process = start_rollout(lab, "--batch", "2")
    said = read_until(process, "gpu3  rebooting")
    time.sleep(1)
    lab.slurm("scontrol", "update", "NodeName=gpu3", "State=DRAIN", "Reason=mine now")
    said += process.communicate(timeout=600)[0]
    assert (process.returncode, "drained meanwhile, and stays so: mine now" in said) == (1, True)
    assert loaded(lab, "gpu4") == OLD

    process = start_rollout(lab, "--batch", "2")
    said = read_until(process, "gpu1  rebooting")
    time.sleep(1)
    # NHC resumes a node whose reason is its own, so theirs must not stand meanwhile.
    assert re.fullmatch(r"gpuprov .*: fan; ticket 7\)", out_of_service(lab)["gpu1"])
    gres = "Reason=gres/gpu count reported lower than configured"  # as Slurm 23.02 may write
    lab.slurm("scontrol", "update", "NodeName=gpu1", "State=DRAIN", gres)
    process.kill()
    process.communicate()
    rollout(lab, "--batch", "2")

    assert out_of_service(lab) == {"gpu1": "fan; ticket 7", "gpu2": "new DIMM", "gpu3": "mine now"}
    assert {loaded(lab, f"gpu{n}") for n in range(1, 5)} == {NEW}


@pytest.mark.slow
@pytest.mark.parametrize("via", ["openssh", "paramiko"])
def test_a_login_node_that_computes_waits_for_srun_and_is_reached_again(make_lab, via):
    scheduler = f"scheduler: {{partition: gpu}}\nlogin: {{nodes: gpu1}}\nconnection: {{via: {via}}}"
    lab = cluster(make_lab, "gpu[1-2]", scheduler=scheduler, envs=False)
    declare(lab)
    srun = "srun -w gpu2 sh -c 'until [ -e /tmp/go ]; do sleep 0.2; done'"
    lab.host("gpu1", "labuser").check_output(f"cd /; setsid -f {srun} >/dev/null 2>&1")
    process = start_rollout(lab, "--limit", "gpu1")
    read_until(process, "waiting for srun of labuser")
    lab.host("gpu2").check_output("touch /tmp/go")
    said = process.communicate(timeout=600)[0]
    assert (process.returncode, loaded(lab, "gpu1"), out_of_service(lab)) == (0, NEW, {}), said
    assert lab.jobs()[-1]["JobState"] == "COMPLETED"


@pytest.mark.slow
def test_it_outlasts_a_silent_slurm_and_a_busy_dpkg(make_lab):
    lab = cluster(make_lab, "gpu1", envs=False)
    declare(lab)
    silent = "[ ! -e /shared/silent ] || { echo Unable to contact slurm controller >&2; exit 1; }"
    for node in (Admin(lab, "head"), Admin(lab, "gpu1")):
        node.write("/opt/scontrol", f'#!/bin/sh\n{silent}\nexec /usr/bin/scontrol "$@"')
        node("chmod 755 /opt/scontrol")
    edit(lab, "partition: gpu", "partition: gpu, path: /opt")
    lock = 'fcntl.lockf(f := open("/var/lib/dpkg/lock-frontend", "w"), fcntl.LOCK_EX)'
    process = start_rollout(lab)
    said = read_until(process, "draining")
    node(f"setsid -f python3 -c 'import fcntl, time; {lock}; time.sleep(15)' >/dev/null 2>&1")
    said += read_until(process, "rebooting")
    time.sleep(1)
    lab.path("/shared/silent").touch()
    time.sleep(15)
    lab.path("/shared/silent").unlink()
    said += process.communicate(timeout=600)[0]
    assert (process.returncode, loaded(lab, "gpu1"), out_of_service(lab)) == (0, NEW, {}), said


@pytest.mark.slow
@pytest.mark.parametrize("theirs", [{}, {"gpu1": "bad fan"}], ids=["in service", "drained"])
def test_a_node_that_slurm_switched_off_midway_is_woken_and_finished(make_lab, theirs):
    # Slurm takes orders only from root, which this site allows on compute nodes alone.
    lab = cluster(make_lab, "gpu[1-2]", envs=False)
    declare(lab)
    for node, reason in theirs.items():
        lab.slurm("scontrol", "update", f"NodeName={node}", "State=DRAIN", f"Reason={reason}")
    process = start_rollout(lab, "--limit", "gpu1")
    read_until(process, "proving")
    process.kill()
    process.communicate()
    lab.slurm("scontrol", "update", "NodeName=gpu1", "State=POWER_DOWN")
    eventually(lambda: "POWERED_DOWN" in lab.slurm("scontrol", "show", "node", "gpu1"))
    said = rollout(lab, "--limit", "gpu1")
    assert phases(said, "gpu1")[0] == "powering"
    assert "proving" in phases(said, "gpu1")
    assert (loaded(lab, "gpu1"), out_of_service(lab)) == (NEW, theirs)


@pytest.mark.slow
def test_a_rollout_keeps_off_a_node_that_gpu_node_has(make_lab):
    lab = cluster(make_lab, "gpu1")
    declare(lab)
    edit(lab, "burn_in: 1", "burn_in: 20")
    deploy = lab.popen("pyinfra", "-y", lab.inventory, "deploys/gpu_node.py")
    said = read_until(deploy, "proving")
    second = lab.gpuprov("rollout", lab.site_file, "-y")
    said += deploy.communicate(timeout=600)[0]
    assert (second.returncode, "is changing drivers" in second.stderr) == (1, True)
    assert (deploy.returncode, out_of_service(lab)) == (0, {}), said
    assert lab.host("gpu1").file("/var/lib/gpuprov").listdir() == []


@pytest.mark.slow
def test_envs_are_built_for_the_oldest_driver_until_the_last_node_is_done(make_lab):
    lab = cluster(make_lab, "gpu[1-2]")

    def locked_for(packages, *arguments):
        (lab.folder / "env.yaml").write_text(f"dependencies: [python=3.11, {packages}]\n")
        said = deployed(lab, *arguments)
        path = f"{ROOT}/generations/tiny_hopper/{generation(lab, 'tiny_hopper')}/.gpuprov/lock.json"
        return json.loads(lab.path(path).read_text())["target"]["driver"], said

    declare(lab)
    rollout(lab, "--limit", "gpu1")
    assert locked_for("six", "--limit", "head", "--limit", "gpu1")[0] == OLD
    driver, said = locked_for("idna")
    assert driver == OLD
    assert f"NVIDIA driver {OLD}, but class hopper wants {NEW}" in said
    assert loaded(lab, "gpu2") == OLD

    lab.fault("gpu2", "powered-off")
    rollout(lab, status=3)
    assert locked_for("six")[0] == OLD
    lab.clear_faults()

    rollout(lab)
    built = generation(lab, "tiny_hopper")
    deployed(lab)
    assert generation(lab, "tiny_hopper") == built
    assert locked_for("idna", "--limit", "head", "--limit", "gpu1")[0] == NEW


@pytest.mark.slow
@pytest.mark.once
def test_without_a_scheduler_it_waits_for_jobs_and_keeps_new_ones_off(make_lab):
    lab = cluster(make_lab, "gpu1", scheduler="")
    user = lab.host("gpu1", "labuser")
    wait = "until [ -e /tmp/%s ]; do sleep 0.2; done"
    user.check_output("echo %s >cpu.sh", f"{wait % 'cpu'}; touch finished")
    user.check_output(f"{ROOT}/bin/submit_gpu_job --n_gpus 0 cpu.sh")
    Admin(lab, "gpu1")("install -m 666 /dev/null /dev/nvidia9")  # The lab's own are links.
    user.check_output("setsid -f sh -c %s 3</dev/nvidia9 >/dev/null 2>&1", wait % "gpu")
    declare(lab)

    process = start_rollout(lab)
    assert "(sh, labuser) on a GPU" in read_until(process, "waiting for process")
    refused = user.run(f"{ROOT}/bin/submit_gpu_job cpu.sh")
    assert (refused.rc, "out of service" in refused.stderr) == (1, True)
    user.check_output("touch /tmp/gpu")
    read_until(process, "waiting for a job of submit_gpu_job's")
    assert loaded(lab, "gpu1") == OLD
    user.check_output("touch /tmp/cpu")
    said = process.communicate(timeout=600)[0]

    assert (process.returncode, loaded(lab, "gpu1")) == (0, NEW), said
    user = lab.host("gpu1", "labuser")
    assert user.file("finished").exists
    user.check_output(f"echo true >ok.sh; {ROOT}/bin/submit_gpu_job --wait ok.sh")
