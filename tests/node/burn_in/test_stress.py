"""The program on a node. Only the tests marked gpu have a real GPU."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gpuprov.node.burn_in import stress_program
from gpuprov.node.burn_in.protocol import GpuResult, NoGpus, Order, answers
from gpuprov.node.gpu_use import claim_gpu
from tests.node.stand_in import stand_in_gpus
from tests.processes import is_running
from tests.toolchains import conda_prefix

PROCESS = "<process_info><type>{}</type></process_info>"


def start(
    variables, seconds=0, seed=1, claims="", python=sys.executable, edit=str, vendor="nvidia"
):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen([python, "-IS", "-"], env=os.environ | variables, **pipes)
    process.stdin.write(edit(stress_program(Order(vendor, seconds, seed, str(claims)))))
    process.stdin.close()
    return process


def finish(process, kind=GpuResult):
    with process:
        lines = process.stdout.read().splitlines()
    assert process.returncode == 0
    return answers(kind, lines)


def burn(tmp_path, count=2, fault="-", capability=90, **options):
    return finish(start(stand_in_gpus(tmp_path, count, fault, capability), **options))


def report_of_first_gpu(tmp_path, old, new):
    log = tmp_path / "log.xml"
    log.with_suffix(".new").write_text(log.read_text().replace(old, new, 1))
    log.with_suffix(".new").replace(log)


def workers_of(process):
    """Once both GPUs are under load."""
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    while process.stdout.readline() and len(pids := children.read_text().split()) < 2:
        pass
    return pids[:2]  # A later child is the nvidia-smi that reads their sensors.


def test_every_gpu_is_measured_in_the_right_units(tmp_path):
    first, second = burn(tmp_path, seconds=1)
    assert (first.failure, first.skipped, first.bus, first.peer) == ("", "", "0000:00:00.0", 1)
    rates = {"fp32": 65, "tensor": 628, "memory-copy": 4150, "to-gpu": 50, "to-peer": 335}
    for gpu in (first, second):
        assert {name: gpu.figures[name] for name in rates} == pytest.approx(rates, rel=0.06)
        assert gpu.figures["temperature-loaded"] == 40
    assert first.digest == second.digest != burn(tmp_path, 1, seed=2)[0].digest


@pytest.mark.parametrize("capability", [61, 70, 75])
def test_an_older_gpu_gets_the_tensor_kernel_that_it_can_run(tmp_path, capability):
    [gpu] = burn(tmp_path, 1, capability=capability)
    assert (gpu.failure, gpu.skipped) == ("", "")
    assert gpu.figures.get("tensor") == (None if capability < 70 else pytest.approx(628, rel=0.02))


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("corrupt", "fp32: 1 of 2048 threads differ from the rest"),
        ("every-thread", "is right"),
        ("idle", "fp32 gave 0.0 where"),
        ("memory", "a pattern in its memory has 1 wrong of"),
        ("copy", "a copy within its memory has 1 wrong of"),
        ("host-copy", "a copy to the host and back has 1 wrong of"),
        ("peer-copy", "copying to GPU 0: a copy to the next GPU has 1 wrong of"),
        ("ecc", "cuEventSynchronize gave STAND_IN_ERROR (214)"),
        ("crash", "it crashed with signal 6"),
    ],
)
def test_a_fault_is_pinned_on_its_gpu(tmp_path, fault, said):
    sound, faulty = burn(tmp_path, fault=fault)
    assert (sound.failure, "fp32" in sound.figures) == ("", True)
    assert said in faulty.failure


def test_an_error_that_repeats_exactly_shows_in_the_digest(tmp_path):
    sound, faulty = burn(tmp_path, fault="when-timed")
    assert (faulty.failure, faulty.digest == sound.digest) == ("", False)


def impatient(program):
    return program.replace("GRACE_SECONDS = 120", "GRACE_SECONDS = 3")


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["hang", "peer-hang"])
def test_a_hung_gpu_is_given_up_and_no_other_is_blamed(tmp_path, fault):
    sound, hung = burn(tmp_path, fault=fault, edit=impatient)
    assert (sound.failure, "to-peer" in sound.figures) == ("", fault == "peer-hang")
    assert hung.failure.endswith("it hung: no result within 3 s")


def test_no_peer_copy_is_tried_beside_a_gpu_that_has_failed(tmp_path):
    assert [gpu.peer for gpu in burn(tmp_path, 3, "crash")] == [None] * 3


def test_a_worker_that_is_stuck_on_its_way_out_loses_no_result(tmp_path):
    def stuck(program):
        program = program.replace("os._exit(0)", "time.sleep(600)")
        return program.replace("_EXIT_SECONDS = 5", "_EXIT_SECONDS = 0.1")

    [gpu] = burn(tmp_path, 1, "ecc", edit=stuck)
    assert "(214)" in gpu.failure


def test_an_integrated_gpu_leaves_most_memory_to_the_host(tmp_path):
    own, shared = (gpu.figures["memory-tested"] for gpu in burn(tmp_path, fault="integrated"))
    assert shared / own == pytest.approx(25 / 95, rel=0.01)


@pytest.mark.parametrize(("count", "fault", "is_failure"), [(0, "-", False), (1, "mismatch", True)])
def test_a_broken_driver_is_told_from_no_gpu(tmp_path, count, fault, is_failure):
    [absent] = finish(start(stand_in_gpus(tmp_path, count, fault)), NoGpus)
    assert absent.is_failure == is_failure


@pytest.mark.parametrize(
    ("report", "skipped"),
    [
        (f"<processes>{PROCESS.format('C')}", "another process uses it"),
        (f"<processes>{PROCESS.format('G')}", ""),
        ("<utilization><gpu_util>85 %</gpu_util></utilization><processes>", ""),
        ("<mig_mode><current_mig>Enabled</current_mig></mig_mode><processes>", "MIG is on"),
    ],
)
def test_a_gpu_that_is_in_use_is_left_alone(tmp_path, report, skipped):
    variables = stand_in_gpus(tmp_path)
    report_of_first_gpu(tmp_path, "<processes>", report)
    first, second = finish(start(variables))
    assert (first.skipped, bool(first.figures), second.skipped) == (skipped, not skipped, "")


def test_a_gpu_that_a_job_has_claimed_is_left_alone(tmp_path):
    descriptor = claim_gpu(tmp_path, 1)
    gpus = burn(tmp_path, claims=tmp_path)
    os.close(descriptor)
    assert [gpu.skipped for gpu in gpus] == ["", "a job has claimed it"]


def test_it_yields_to_a_process_that_comes_later_and_notes_throttling(tmp_path):
    variables = stand_in_gpus(tmp_path)
    hot = "<clocks_event_reason_hw_slowdown>Active</clocks_event_reason_hw_slowdown>"
    log = (tmp_path / "log.xml").read_text()
    log = log.replace("</gpu>", f"<clocks_event_reasons>{hot}</clocks_event_reasons></gpu>")
    (tmp_path / "log.xml").write_text(log)
    process = start(variables, seconds=2)
    workers_of(process)
    report_of_first_gpu(tmp_path, "<processes>", f"<processes>{PROCESS.format('C') * 2}")
    shared, alone = finish(process)
    assert (shared.skipped, shared.figures) == ("another process uses it", {})
    assert alone.throttling == ["hw_slowdown"]


@pytest.mark.parametrize("end", ["killed", "unheard"])
def test_no_worker_outlives_the_program_or_its_listener(tmp_path, end):
    process = start(stand_in_gpus(tmp_path), seconds=600)
    workers = workers_of(process)
    assert all(map(is_running, workers))
    process.send_signal(signal.SIGKILL) if end == "killed" else process.stdout.close()
    process.wait(20)
    deadline = time.monotonic() + 20
    while any(map(is_running, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.slow
def test_it_runs_under_python_3_8(tmp_path):
    gpus = burn(tmp_path, python=conda_prefix("python 3.8.*") / "bin/python")
    assert [(gpu.failure, "to-peer" in gpu.figures) for gpu in gpus] == [("", True)] * 2


@pytest.mark.gpu
def test_this_machine_s_gpus_pass_a_burn_in():
    gpus = finish(start({}, seconds=1, vendor="nvidia" if shutil.which("nvidia-smi") else "amd"))
    print(*gpus, sep="\n")
    assert {(gpu.failure, gpu.skipped) for gpu in gpus} == {("", "")}
