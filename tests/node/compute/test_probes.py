import ast
import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from gpuprov.node.binaries import inspect_path
from gpuprov.node.compute import PROBES, cuda_probe, harness, program
from gpuprov.node.compute.selection import select
from tests.node.stand_in import stand_in_gpus
from tests.toolchains import conda_prefix, cuda_tool, pip_folder

FRAMEWORKS = ["torch", "tensorflow", "jax"]
DRIVERS = ["cuda", "hip"]
TORCH = "torchvision==0.29.1"  # with a CUDA build of torch, and its Triton
CUPY, OPENMM = "cupy-cuda13x==14.2.0", "openmm[cuda13]==8.6.1"
ONNXRUNTIME = "onnxruntime-gpu==1.32.0"


def run(name, *flags, python=sys.executable, **variables):
    """From standard input, so that nothing lies beside the probe."""
    done = subprocess.run(
        [python, *flags, "-"],
        input=program(name),
        env=os.environ | {key: str(value) for key, value in variables.items()},
        stdout=subprocess.PIPE,
        text=True,
    )
    return done.returncode, json.loads(done.stdout.splitlines()[-1])


@pytest.fixture
def stand_in(tmp_path):
    return partial(stand_in_gpus, tmp_path / "stand-in")


@pytest.mark.parametrize("name", DRIVERS)
def test_a_driver_probe_computes_on_every_gpu(stand_in, name):
    status, line = run(name, "-S", **stand_in())
    assert (status, line["status"], line["gpus"]) == (0, "passed", ["Card 0", "Card 1"])


@pytest.mark.parametrize("name", DRIVERS)
@pytest.mark.parametrize(
    ("change", "status", "detail"),
    [
        ({"fault": "corrupt"}, 1, "GPU 1 (Card 1): ArithmeticError: element 65535"),
        ({"fault": "idle"}, 1, "GPU 1 (Card 1): ArithmeticError: element 0"),
        ({"fault": "ecc"}, 1, "Synchronize gave STAND_IN_ERROR (214)"),
        ({"fault": "mismatch", "count": 1}, 1, "(803)"),
        ({"count": 0}, 3, "finds no GPU"),
    ],
)
def test_a_driver_probe_tells_faults_from_absence(stand_in, name, change, status, detail):
    actual, line = run(name, "-S", **stand_in(**change))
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
    actual, line = run("torch", "-S", **stand_in(gpus), PYTHONPATH=tmp_path)
    assert actual == status
    assert "the driver is too old" in line["detail"]


@pytest.mark.parametrize("value", [0.0, float("nan")])
def test_wrong_numbers_fail(value):
    wrong = [[value] * harness.SIZE] * harness.SIZE
    with pytest.raises(ArithmeticError, match="matrix product"):
        harness.check_matrices(wrong, wrong)


@pytest.mark.parametrize("values", [[1.0], [1.0, 2.0, 3.0], [1.0, float("nan")]])
def test_a_list_must_be_right_in_length_and_value(values):
    with pytest.raises(ArithmeticError, match="the sum gave"):
        harness.expect_all("sum", values, [1.0, 2.0])


@pytest.mark.parametrize("name", [name for name in PROBES if name not in DRIVERS])
def test_each_runs_alone_and_in_python_3_8_s_syntax(name):
    ast.parse(program(name), feature_version=(3, 8))
    status, line = run(name, "-I", "-S")
    assert (status, line["probe"]) == (3, name)
    assert line["detail"].endswith("is not installed")


@pytest.mark.parametrize(("role", "status"), [("optional", "skipped"), ("required", "failed")])
@pytest.mark.parametrize(("major", "said"), [(6, "this GPU is sm_61"), (8, "needs a C compiler")])
def test_where_triton_cannot_serve_it_says_why(tmp_path, role, status, major, said):
    (tmp_path / "torch.py").write_text(
        "from unittest.mock import Mock\n"
        "version = Mock()\n"
        "cuda = Mock(device_count=lambda: 1, get_device_name=str)\n"
        f"cuda.get_device_capability = lambda device: ({major}, 1)\n"
    )
    _, line = run(
        "triton", "-S", PYTHONPATH=tmp_path, PATH=tmp_path, CC="", GPUPROV_PROBE_ROLE=role
    )
    assert line["status"] == status
    assert said in line["detail"]


@pytest.mark.slow
def test_every_probe_runs_under_python_3_8(stand_in):
    python = conda_prefix("python 3.8.*") / "bin" / "python"
    statuses = {name: run(name, python=python, **stand_in())[0] for name in PROBES}
    assert statuses == dict.fromkeys(PROBES, 3) | dict.fromkeys(DRIVERS, 0)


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
    on_cpu(name, requirement, f"import {name}; check_matrices(*p.compute({name}, {device}))")
    assert run(name, "-S", PYTHONPATH=pip_folder(requirement), CUDA_VISIBLE_DEVICES="")[0] == 3


def on_cpu(name, requirement, code, **variables):
    """What `code` prints, with the probe as `p`. Wrong numbers raise."""
    path = f"{pip_folder(requirement)}:{Path(harness.__file__).parents[3]}"
    imports = f"from gpuprov.node.compute import {name}_probe as p\n"
    imports += "from gpuprov.node.compute.harness import check_matrices, require\n"
    env = os.environ | {"PYTHONPATH": path, "CUDA_VISIBLE_DEVICES": ""} | variables
    command = [sys.executable, "-S", "-B", "-c", imports + code]
    return subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "requirement", "code"),
    [
        ("attention", TORCH, "p.compute(require('torch'), 'cpu')"),
        ("torchvision", TORCH, "p.compute(require('torch'), 'cpu')"),
        ("nccl", TORCH, "for _ in range(2): p.compute(require('torch'), 'cpu', 'gloo')"),
        ("triton", TORCH, "p.compute(require('torch'), 'cpu', p.load_kernel('{folder}'))"),
        ("cupy", CUPY, "check_matrices(*p.compute(require('numpy')))"),
        (
            "onnxruntime",
            ONNXRUNTIME,
            "check_matrices(*p.compute(require('onnxruntime'), 'CPUExecutionProvider', dict()))",
        ),
        (
            "openmm",
            OPENMM,
            "m = require('openmm'); p.compute(m, p.find_platform(m, 'CPU'), dict())",
        ),
    ],
)
def test_a_real_package_gives_the_expected_numbers_on_a_cpu(tmp_path, name, requirement, code):
    code = code.format(folder=tmp_path) + "\nprint('right')"
    said = on_cpu(name, requirement, code, TRITON_INTERPRET="1", GLOO_SOCKET_IFNAME="lo")
    assert said.endswith("right\n")


@pytest.mark.slow
def test_triton_compiles_the_kernel_for_real_gpus(tmp_path):
    code = f"""
import triton
from triton.backends.compiler import GPUTarget
types = dict(values="*i32", BLOCK="constexpr")
source = triton.compiler.ASTSource(p.load_kernel("{tmp_path}"), types, dict(BLOCK=p.BLOCK))
for target in [("cuda", 70, 32), ("cuda", 90, 32), ("hip", "gfx90a", 64)]:
    print(list(triton.compile(source, target=GPUTarget(*target)).asm)[-1])
"""
    said = on_cpu("triton", TORCH, code, TRITON_CACHE_DIR=str(tmp_path))
    assert said.split() == ["cubin", "cubin", "hsaco"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "requirement", "said"),
    [
        ("cupy", CUPY, "CUDARuntimeError"),
        ("onnxruntime", ONNXRUNTIME, "which leaves the CPU"),
        ("openmm", OPENMM, "CUDA"),
    ],
)
def test_a_real_package_that_gets_no_gpu_fails(name, requirement, said):
    status, line = run(name, "-S", PYTHONPATH=pip_folder(requirement), CUDA_VISIBLE_DEVICES="")
    assert (status, line["status"]) == (1, "failed")
    assert said in line["detail"]


@pytest.mark.gpu
def test_the_driver_probe_passes_on_this_machine_s_gpus():
    status, line = run("cuda" if shutil.which("nvidia-smi") else "hip")
    assert status == 0, line


@pytest.mark.gpu
@pytest.mark.parametrize("name", [name for name in PROBES if name not in DRIVERS])
def test_a_package_passes_on_this_machine_s_gpus(name):
    vendor = "nvidia" if shutil.which("nvidia-smi") else "amd"
    if name not in select(vendor, []):
        pytest.skip(f"there is nothing for the {name} probe to try")
    status, line = run(name, GPUPROV_GPU_VENDOR=vendor)
    if line["status"] == "skipped":
        pytest.skip(line["detail"])
    assert status == 0, line
