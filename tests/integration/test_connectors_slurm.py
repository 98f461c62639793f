"""Nodes as Slurm has them, and nodes that only Slurm reaches."""

import pytest

from tests.integration.building import resume
from tests.integration.connecting import (
    connecting,
    deploy,
    eventually,
    fleet_command,
    in_fleet,
    probe,
    processes,
)

pytestmark = pytest.mark.also_on("24.11")

SITE = """
    scheduler: {partition: gpu}
    login: {nodes: head}
    compute: {rome: {nodes: "gpu[1-4]", gpu: {model: A100, count: 2}}}
"""
SKIPPED = {
    "gpu3": {"reason": "Slurm reports it down (planted by the lab)", "skipped": True},
    "gpu4": {"reason": "Slurm reports it powered off", "skipped": True},
}


@pytest.fixture(scope="module")
def _lab(make_module_lab):
    return make_module_lab(SITE, lab="down: gpu3\npowered_off: gpu4")


@pytest.fixture
def lab(_lab):
    yield _lab
    _lab.lab.running().clear_faults("gpu[1-2]")


@pytest.mark.parametrize("arguments", [["--dry"], pytest.param([], marks=pytest.mark.slow)])
def test_nodes_that_are_off_are_skipped_without_failure_or_prompt(lab, arguments):
    done = deploy(lab, "files.file('/tmp/made')", connecting(lab), *arguments)
    assert done.returncode == 0, done.stderr
    lines = sorted(
        line.strip() for line in done.stderr.splitlines() if "[gpu3]" in line or "[gpu4]" in line
    )
    assert lines == [f"[{node}] Skipped: {why['reason']}" for node, why in SKIPPED.items()]
    assert done.stderr.count("Connected") == 3


@pytest.mark.parametrize("fan_out", ["always", pytest.param("never", marks=pytest.mark.slow)])
def test_a_probe_through_slurm_gives_what_ssh_gives_and_wakes_nothing(lab, fan_out):
    script = "hostname; id -un; pwd; nvidia-smi -L"
    over_ssh = probe(lab, connecting(lab, fan_out=fan_out), script)
    assert over_ssh["gpu2"].count("A100") == 2
    assert over_ssh.items() >= SKIPPED.items()
    lab.fault("gpu[1-2]", "sshd-stopped")
    before = len(lab.jobs())
    assert probe(lab, connecting(lab, via="slurm", fan_out=fan_out), script) == over_ssh
    jobs = lab.jobs()[before:]
    assert sorted(job["NodeList"] for job in jobs) == ["gpu1", "gpu2"]
    assert all(job["TresPerNode"].endswith("gpu:2") for job in jobs)
    assert "POWERED_DOWN" in lab.slurm("scontrol", "show", "node", "gpu4")


def test_uploads_failures_and_timeouts_through_slurm(lab):
    lab.fault("gpu1", "sshd-stopped")
    body = """
        import io
        shell = fleet.shell("gpu1")
        shell.upload(io.BytesIO(bytes(range(256)) * 8192), "/tmp/data")
        result = []
        for script, timeout in ("echo why >&2; exit 75", None), ("sleep 6003", 1):
            try:
                shell.run(script, timeout)
            except RemoteError as error:
                result.append(str(error))
    """
    assert in_fleet(lab, body, connecting(lab, via="slurm")) == ["why", "no answer within 1 s"]
    assert lab.path("/tmp/data", "gpu1").read_bytes() == bytes(range(256)) * 8192
    eventually(lambda: not processes("sleep 6003"))


def test_a_busy_node_is_unchecked_and_fails_nothing(lab):
    lab.fault("gpu[1-2]", "sshd-stopped")
    head = lab.host("head")
    job = head.check_output(
        "sbatch --parsable -o /dev/null -w gpu2 --gres=gpu:1 --wrap 'sleep 600'"
    )
    try:
        eventually(lambda: head.check_output(f"squeue -h -o %T -j {job}") == "RUNNING")
        env = connecting(lab, via="slurm", queue_wait=2)
        busy = "busy: Slurm did not free it within 2 s"
        assert probe(lab, env, limit=["gpu2"]) == {"gpu2": {"reason": busy, "skipped": True}}
        done = deploy(lab, "server.shell('hostname >/tmp/name')", env)
        assert done.returncode == 0, done.stderr
        assert f"[gpu2] Skipped: {busy}" in done.stderr
        assert lab.path("/tmp/name", "gpu1").read_text() == "gpu1\n"
        assert head.check_output("squeue -h -t PENDING") == ""
    finally:
        head.run(f"scancel {job}")


@pytest.mark.slow
@pytest.mark.parametrize("work", ["gpus.verified()", "steps.check_gpus()"])
def test_a_node_that_turns_busy_after_connecting_is_skipped(lab, work):
    code = f"""
        from pyinfra import inventory
        from gpuprov.connectors.shell import Shell
        from gpuprov.deploys import steps
        from gpuprov.operations import gpus

        Shell(inventory.get_host("head")).run(
            "sbatch -o /dev/null -J rival -w gpu2 --gres=gpu:1 --wrap 'sleep 600';"
            "until squeue -h -n rival -t RUNNING | grep -q .; do sleep 1; done"
        )
        {work}
    """
    try:
        done = deploy(lab, code, connecting(lab, via="slurm", queue_wait=2), "--limit=gpu2")
    finally:
        lab.slurm("scancel", "--name=rival")
        eventually(lambda: not lab.slurm("squeue", "--noheader"))
    assert done.returncode == 0, done.stderr
    assert "[gpu2] Connected" in done.stderr
    assert done.stderr.count("[gpu2] Skipped: busy") == 1


@pytest.mark.slow
def test_a_run_whose_nodes_are_all_skipped_succeeds(lab):
    lab.slurm("scontrol", "update", "NodeName=gpu1", "State=DRAIN", "Reason=new fans")
    try:
        limit = ("--limit", "gpu1", "--limit", "gpu3")
        done = deploy(lab, "server.shell('false')", connecting(lab, via="slurm"), *limit)
    finally:
        resume(lab, "gpu1")
    assert done.returncode == 0, done.stderr
    assert "[gpu1] Skipped: Slurm reports it drained (new fans)" in done.stderr


@pytest.mark.slow
def test_a_killed_controller_leaves_no_job(lab):
    body = "fleet.shell('gpu1').run('touch /tmp/began; sleep 6004')"
    with lab.popen(*fleet_command(lab, body), env=connecting(lab, via="slurm")) as controller:
        eventually(lab.path("/tmp/began", "gpu1").exists)
        controller.kill()
    eventually(lambda: not lab.slurm("squeue", "--noheader") and not processes("sleep 6004"))


@pytest.mark.slow
def test_no_job_is_sent_while_slurm_cannot_say_which_nodes_are_off(lab):
    broken = lab.path("/usr/local/bin/scontrol", "head")
    broken.write_text("#!/bin/sh\necho 'Unable to contact slurm controller'; exit 1\n")
    broken.chmod(0o755)
    before = len(lab.jobs())
    try:
        answers = probe(lab, connecting(lab, via="slurm", fan_out="always"))
    finally:
        broken.unlink()
    assert answers["gpu4"]["reason"].endswith("nodes are up: Unable to contact slurm controller")
    assert len(lab.jobs()) == before
