import ctypes
import hashlib
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import pytest

from gpuprov.node.burn_in import gpus, kernels
from gpuprov.node.burn_in.inputs import exact_inputs, timed_inputs
from gpuprov.node.burn_in.sensors import amd_samples, nvidia_samples
from tests.toolchains import conda_prefix, cuda_tool

SHARED = Path(__file__).parents[4] / "shared"
PTX = {"pattern": kernels.PATTERN, "fp32": kernels.FP32.source}
PTX |= {f"tensor{lowest}": kernel.source for lowest, kernel in kernels.TENSOR.items()}


@pytest.mark.parametrize("gpu", [75, 80, 90, 120])
def test_ptxas_assembles_every_kernel(tmp_path, gpu):
    for name, text in PTX.items():
        if name != "tensor80" or gpu >= 80:
            (tmp_path / "k.ptx").write_text(text)
            command = [cuda_tool("ptxas"), "--warning-as-error", f"-arch=sm_{gpu}", "k.ptx"]
            subprocess.run(command, cwd=tmp_path, check=True)


@pytest.mark.slow
@pytest.mark.parametrize(("gpu", "names"), [(50, "pattern fp32"), (70, "pattern fp32 tensor70")])
def test_cuda_12_assembles_them_for_the_gpus_that_cuda_13_dropped(tmp_path, gpu, names):
    for name in names.split():
        (tmp_path / "k.ptx").write_text(PTX[name])
        ptxas = conda_prefix("cuda-nvcc-tools 12.9.*") / "bin/ptxas"
        subprocess.run([ptxas, f"-arch=sm_{gpu}", "k.ptx"], cwd=tmp_path, check=True)


def test_the_kernels_are_those_that_have_run_on_a_gpu():
    """Change this digest only after `pytest -m gpu` has passed."""
    text = PTX["pattern"] + PTX["fp32"] + PTX["tensor80"]
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "09b3039858c80ab2"


def test_a_double_holds_each_step_of_the_short_runs_exactly():
    for case in (case for seed in range(5) for case in exact_inputs(kernels.FP32, seed)):
        for chain in range(kernels.CHAINS):
            value = float(chain)
            for _ in range(case.rounds * kernels.FP32_STEPS):
                step = value * case.factor + (chain + 1)
                assert step == Fraction(value) * Fraction(case.factor) + chain + 1
                value = ctypes.c_float(step).value


def test_the_inputs_set_and_clear_every_bit_of_the_mantissa_and_the_sign():
    cases = exact_inputs(kernels.FP32, 1) + timed_inputs(kernels.FP32, 1)
    words = [ctypes.c_uint32.from_buffer(ctypes.c_float(case.factor)).value for case in cases]
    assert all({word >> bit & 1 for word in words} == {0, 1} for bit in [*range(23), 31])


def test_known_tensor_sums_need_no_rounding():
    for case in (case for seed in range(50) for case in exact_inputs(kernels.TENSOR[80], seed)):
        assert case.answer < 2**24


@pytest.mark.slow
@pytest.mark.parametrize(("gpu", "has_tensor"), [("gfx90a", 1), ("gfx942", 1), ("gfx1100", 0)])
def test_the_real_hip_has_every_call_and_compiles_the_kernels(gpu, has_tensor):
    prefix = conda_prefix("hip-runtime-amd")
    code = f"""
import ctypes, sys
from gpuprov.node.burn_in.kernels import HIP
from gpuprov.node.compute.hip_probe import Hip

hip = Hip()
[getattr(hip.runtime, names[1]) for names in {gpus._CALLS}.values()]
program, size = ctypes.c_void_p(), ctypes.c_size_t()
hip("hiprtcCreateProgram", ctypes.byref(program), HIP.encode(), b"k.hip", 0, None, None)
hip("hiprtcCompileProgram", program, 1, (ctypes.c_char_p * 1)(b"--offload-arch={gpu}"))
hip("hiprtcGetCodeSize", program, ctypes.byref(size))
hip("hiprtcGetCode", program, code := ctypes.create_string_buffer(size.value))
sys.stdout.buffer.write(code.raw)
"""
    env = {"ROCM_PATH": str(prefix), "PATH": f"{prefix}/bin"}
    done = subprocess.run([sys.executable, "-c", code], env=env, stdout=subprocess.PIPE, check=True)
    found = [f"{name}.kd".encode() in done.stdout for name in ("pattern", "fp32", "tensor")]
    assert found == [True, True, has_tensor]


@pytest.mark.skipif(
    not SHARED.exists(), reason="the output of real GPUs is not beside the checkout"
)
def test_the_sensors_of_real_gpus_are_read():
    [(bus, h200)] = nvidia_samples((SHARED / "h200/nvidia-smi-q-x.xml").read_text()).items()
    assert (len(bus), h200.clock, h200.temperature, h200.power) == (12, 345, 37, 77.97)
    assert (h200.is_quiet, h200.processes, h200.has_mig, h200.throttling) == (True, 0, False, ())
    mining = (SHARED / "captures/nvidia-xml/6x-gtx1070_384.66.xml").read_text()
    assert [(s.processes, s.is_quiet) for s in nvidia_samples(mining).values()] == [(1, False)] * 6


def test_amd_s_sensors_are_read_from_sysfs(tmp_path):
    files = {"mem_info_vram_used": 10, "mem_info_vram_total": 1000, "gpu_busy_percent": 0}
    sensors = {"freq1_input": 1_700_000_000, "temp1_input": 41000, "power1_average": 90_000_000}
    for name, value in (files | {f"hwmon/hwmon3/{k}": v for k, v in sensors.items()}).items():
        (path := tmp_path / "0000:c1:00.0" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{value}\n")
    card = amd_samples(tmp_path)["0000:c1:00.0"]
    assert (card.is_quiet, card.clock, card.temperature, card.power) == (True, 1700, 41, 90)
