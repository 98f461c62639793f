"""The real script, in a made-up root whose frameworks are stand-ins."""

import subprocess
import sys

import pytest

from gpuprov.findings import CheckFailed, Finding, Passed, Unchecked
from gpuprov.resources.gpus import computation_probe as computation
from gpuprov.resources.gpus.computation import Trial, envs_to_run, judge, not_run
from gpuprov.resources.gpus.computation_probe import (
    Attempt,
    ProbeResult,
    computation_script,
    read_attempts,
)

CPU_TORCH = "__version__ = '2.8.0'\nclass version:\n    cuda = None\n"


@pytest.fixture
def run(tmp_path):
    def run(torch="", activation=":", has_gpus=True):
        for folder in ("bin", "packages"):
            (tmp_path / folder).mkdir()
        (tmp_path / "packages/torch.py").write_text(torch)
        enter = f'python() {{ PYTHONPATH={tmp_path}/packages {sys.executable} -S "$@"; }}'
        (tmp_path / "bin/activate_gpu_env").write_text(f"{enter}\n{activation}\n")
        script = computation_script(str(tmp_path), ["train"], has_gpus)
        done = subprocess.run(["sh"], input=script, capture_output=True, text=True, check=True)
        _, attempts = read_attempts(["train"], done.stdout.splitlines())
        trial = Trial("a100", ("gpu1",), ("train",), has_gpus)
        [outcome] = judge(trial, "gpu1", "train", attempts["train"], in_job=True)
        return outcome

    return run


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ({"torch": CPU_TORCH}, "train failed the torch probe: torch 2.8.0 is a CPU build"),
        ({"torch": "import os\nos.kill(os.getpid(), 4)"}, "Python ended with signal 4"),
        ({"torch": "raise ImportError('no libcudnn')"}, "ImportError: no libcudnn"),
        ({"activation": "echo not built >&2; return 1"}, "train cannot be entered: not built"),
    ],
)
def test_what_would_kill_a_job_is_an_error(run, case, said):
    outcome = run(**case)
    assert (outcome.check, outcome.severity) == ("computation train", "error")
    assert said in outcome.actual


def test_a_hang_costs_a_bounded_wait(run, monkeypatch):
    monkeypatch.setattr(computation, "SECONDS_PER_ENV", 1)
    assert "gave no result" in run(torch="import time\ntime.sleep(600)").actual


def test_without_a_gpu_no_computation_is_claimed(run):
    assert run(torch=CPU_TORCH, has_gpus=False) == Passed(("gpu1",), "activation train")


FULL = ProbeResult("cuda", "failed", "cuMemAlloc gave CUDA_ERROR_OUT_OF_MEMORY")


@pytest.mark.parametrize(
    ("attempt", "in_job", "kind"),
    [
        (read_attempts(["train"], [])[1]["train"], True, CheckFailed),
        (Attempt("finished"), True, CheckFailed),
        (Attempt("finished", results=(ProbeResult("hip", "unavailable", ""),)), True, Unchecked),
        (Attempt("finished", results=(FULL,)), False, Unchecked),
        (Attempt("finished", results=(FULL,)), True, Finding),
    ],
)
def test_no_result_is_no_pass(attempt, in_job, kind):
    trial = Trial("a100", ("gpu1",), ("train",), has_gpus=True)
    assert [type(o) for o in judge(trial, "gpu1", "train", attempt, in_job)] == [kind]


TORCH = ProbeResult("torch", "passed", "")


@pytest.mark.parametrize(
    ("results", "kinds"),
    [
        ([TORCH, ProbeResult("torchvision", "failed", "")], [Finding]),
        ([TORCH, ProbeResult("cupy", "failed", "", required=False)], [Unchecked]),
        ([TORCH, ProbeResult("nccl", "skipped", "")], [Unchecked]),
        ([TORCH, ProbeResult("openmm", "unavailable", "")], [Unchecked]),
        ([ProbeResult("cuda", "passed", ""), ProbeResult("openmm", "unavailable", "")], [Finding]),
        ([ProbeResult("cuda", "passed", ""), ProbeResult("cupy", "failed", "", False)], [Finding]),
    ],
)
def test_what_a_package_s_probe_counts_for(results, kinds):
    trial = Trial("a100", ("gpu1",), ("train",), has_gpus=True)
    attempt = Attempt("finished", results=tuple(results))
    assert [type(o) for o in judge(trial, "gpu1", "train", attempt, in_job=True)] == kinds


@pytest.mark.parametrize(("named", "kind"), [("torch", Unchecked), ("torch cupy-cuda12x", Finding)])
def test_the_generation_says_which_packages_are_required(run, tmp_path, named, kind):
    (tmp_path / ".gpuprov").mkdir()
    (tmp_path / ".gpuprov/named").write_text(named)
    passes = """print('{"schema": 1, "status": "passed", "detail": ""}'); raise SystemExit"""
    cupy = f"echo 'raise OSError(\"no nvrtc\")' >{tmp_path}/packages/cupy.py"
    outcome = run(torch=passes, activation=f"export GPUPROV_GENERATION={tmp_path}; {cupy}")
    assert type(outcome) is kind
    assert "OSError: no nvrtc" in str(outcome)


def test_each_waiver_of_the_site_or_an_env_is_unchecked(make_site):
    site = make_site("""
        compute: {a100: {nodes: gpu1}}
        waive: {gpu-code: vendored}
        envs: {a: {file: a.yaml}, b: {file: b.yaml, waive: {computation: needs a licence}}}
    """)
    assert envs_to_run(site, "a100") == ("a",)
    assert {each.check: each.reason for each in not_run(site, "a100", ("gpu1",))} == {
        "gpu-code a": "waived: vendored",
        "gpu-code b": "waived: vendored",
        "computation b": "waived: needs a licence",
    }
