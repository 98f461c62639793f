import ast
import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpuprov.node import FOLDER
from gpuprov.node.binaries import inspect_path
from gpuprov.node.compute import cuda_probe, probes_for
from tests.toolchains import conda_prefix, cuda_tool, pip_folder

FRAMEWORKS = ["torch", "tensorflow", "jax"]
DRIVERS = ["cuda", "hip"]


def source(name):
    return (FOLDER / "compute" / f"{name}_probe.py").read_text()


def run(name, *flags, python=sys.executable, **variables):
    """From standard input, so that nothing lies beside the probe."""
    done = subprocess.run(
        [python, *flags, "-"],
        input=source(name),
        env=os.environ | {key: str(value) for key, value in variables.items()},
        stdout=subprocess.PIPE,
        text=True,
    )
    [line] = done.stdout.splitlines()
    return done.returncode, json.loads(line)


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-in")
    code = Path(__file__).parent / "stand_in.c"
    command = ["gcc", "-std=gnu11", "-w", "-shared", "-fPIC", code, "-o", "libcuda.so.1"]
    subprocess.run(command, cwd=folder, check=True)
    for name in ("libamdhip64.so", "libhiprtc.so"):
        (folder / name).symlink_to("libcuda.so.1")
    return {"LD_LIBRARY_PATH": folder, "GPUS": 2, "FAULT": ""}


@pytest.mark.parametrize("name", DRIVERS)
def test_a_driver_probe_computes_on_every_gpu(stand_in, name):
    status, line = run(name, "-S", **stand_in)
    assert (status, line["status"], line["gpus"]) == (0, "passed", ["Card 0", "Card 1"])


@pytest.mark.parametrize("name", DRIVERS)
@pytest.mark.parametrize(
    ("change", "status", "detail"),
    [
        ({"FAULT": "bit"}, 1, "GPU 1 (Card 1): ArithmeticError: element 65535"),
        ({"FAULT": "idle"}, 1, "GPU 1 (Card 1): ArithmeticError: element 0"),
        ({"FAULT": "ecc"}, 1, "Synchronize gave STAND_IN_ERROR (214)"),
        ({"FAULT": "driver"}, 1, "(803)"),
        ({"GPUS": 0}, 3, "finds no GPU"),
    ],
)
def test_a_driver_probe_tells_faults_from_absence(stand_in, name, change, status, detail):
    actual, line = run(name, "-S", **stand_in | change)
    assert actual == status
    assert detail in line["detail"]


@pytest.mark.parametrize("gpu", ["sm_75", "sm_90"])
def test_ptxas_accepts_the_kernel(tmp_path, gpu):
    (tmp_path / "k.ptx").write_bytes(cuda_probe.PTX)
    command = [cuda_tool("ptxas"), "--warning-as-error", "-arch", gpu, "k.ptx", "-o", "k.cubin"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert inspect_path(tmp_path / "k.cubin").to_json()["cuda"]["cubin"] == [gpu]


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_an_absent_framework_is_not_tried_but_a_broken_one_fails(tmp_path, name):
    assert run(name, "-S")[0] == 3
    (tmp_path / f"{name}.py").write_text("raise ImportError('undefined symbol: iJIT_NotifyEvent')")
    status, line = run(name, "-S", PYTHONPATH=tmp_path)
    assert (status, line["status"]) == (1, "failed")
    assert "iJIT_NotifyEvent" in line["detail"]


@pytest.mark.parametrize(("gpus", "status"), [(1, 1), (0, 3)])
def test_a_gpu_build_must_find_the_gpu_that_the_driver_offers(stand_in, tmp_path, gpus, status):
    (tmp_path / "torch.py").write_text(
        "__version__ = '2.11.0'\n"
        "class version: cuda = '13.0'\n"
        "class cuda:\n"
        "    def init(): raise RuntimeError('the driver is too old')\n"
    )
    actual, line = run("torch", "-S", **stand_in | {"GPUS": gpus, "PYTHONPATH": tmp_path})
    assert actual == status
    assert "the driver is too old" in line["detail"]


@pytest.mark.parametrize("name", FRAMEWORKS)
@pytest.mark.parametrize("value", [0.0, float("nan")])
def test_wrong_numbers_fail(name, value):
    probe = importlib.import_module(f"gpuprov.node.compute.{name}_probe")
    wrong = [[value] * probe.SIZE] * probe.SIZE
    with pytest.raises(ArithmeticError, match="matrix product"):
        probe.check(wrong, wrong)


@pytest.mark.parametrize("name", FRAMEWORKS + DRIVERS)
def test_the_syntax_is_python_3_8_s(name):
    assert ast.parse(source(name), feature_version=(3, 8)).body


@pytest.mark.parametrize(
    ("packages", "vendor", "names"),
    [
        (["PyTorch", "numpy", "jax"], "nvidia", ["torch", "jax"]),
        (["tensorflow_rocm"], "amd", ["tensorflow"]),
        (["torchmetrics"], "nvidia", ["cuda"]),
        ([], "amd", ["hip"]),
        (["torch"], None, []),
    ],
)
def test_choice_of_probes(packages, vendor, names):
    assert [path.read_text() for path in probes_for(packages, vendor)] == list(map(source, names))


@pytest.mark.slow
def test_every_probe_runs_under_python_3_8(stand_in):
    python = conda_prefix("python 3.8.*") / "bin" / "python"
    statuses = [run(name, python=python, **stand_in)[0] for name in DRIVERS + FRAMEWORKS]
    assert statuses == [0, 0, 3, 3, 3]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "requirement", "device"),
    [
        ("torch", "torch==2.13.0", "'cpu'"),
        ("tensorflow", "tensorflow-cpu==2.21.0", "'/CPU:0'"),
        ("jax", "jax==0.10.2", "jax.devices('cpu')[0]"),
    ],
)
def test_the_real_framework_gives_the_expected_numbers_on_a_cpu(name, requirement, device):
    hidden = {"PYTHONPATH": str(pip_folder(requirement)), "CUDA_VISIBLE_DEVICES": ""}
    code = f"import {name}, {name}_probe as p; p.check(*p.compute({name}, {device}))"
    command = [sys.executable, "-S", "-B", "-c", code]
    subprocess.run(command, cwd=FOLDER / "compute", env=os.environ | hidden, check=True)
    assert run(name, "-S", **hidden)[0] == 3


@pytest.mark.gpu
def test_the_driver_probe_passes_on_this_machine_s_gpus():
    status, line = run("cuda" if shutil.which("nvidia-smi") else "hip")
    assert status == 0, line


@pytest.mark.gpu
@pytest.mark.parametrize("name", FRAMEWORKS)
def test_a_framework_passes_on_this_machine_s_gpus(name):
    if not importlib.util.find_spec(name):
        pytest.skip(f"{name} is not installed")
    status, line = run(name)
    assert status == 0, line
