"""Environments that people have reported as failing (F) or working (W) on a node.

Where a report leaves out the GPU or the driver, one that fits the rest of it is chosen.
"""

import pytest

from gpuprov.node.binaries import Inspection
from gpuprov.node.binaries.code import GpuCode


def built(arch_list=None):
    variables = {"TORCH_CUDA_ARCH_LIST": arch_list} if arch_list else {}
    return {"extension": {"git": "https://example.org/x.git", "gpu": True, "variables": variables}}


def module(name, **found):
    return {"from_module": [name], "inspected": {name: ("1.0", Inspection(binaries=1, **found))}}


TORCH_11_8 = {"pip": ["torch==2.0.1+cu118"], "modules": ["CUDA/11.8.0"]}
ONLY_NEW_PTX = {"nvbandwidth": GpuCode.of(["compute_75"], ptx_cuda="13.2")}

FAILING = {
    "F01": ("V100", "535.104.05", TORCH_11_8 | {"sources": built("8.0")}, "no code for sm_70"),
    "F02": ("V100", "535.104.05", TORCH_11_8 | {"sources": built("8.6+PTX")}, "no code for sm_70"),
    "F08": (
        "H100",
        "580.126.09",
        module("nvbandwidth", code=ONLY_NEW_PTX),
        "PTX, which is too new",
    ),
    "F09": (
        "RTX 2080 Ti",
        "470.57.02",
        {"pip": ["faster-whisper"], "conda": ["cuda-cudart=12.1", "cuda-compat=12.1"]},
        "GeForce cards refuse cuda-compat",
    ),
    "F10": ("RTX 4090", "535", {"pip": ["torch==1.10.0+cu113"]}, "NVRTC"),
    "F11": (
        "RTX 3090",
        "470.57.02",
        {"pip": ["torch==1.7.1+cu110"], "modules": ["CUDA/11.0.2"], "sources": built()},
        "cannot build extension for sm_86",
    ),
    # These two are caught only where the package or the binary declares its level.
    "F12": (
        None,
        None,
        {"conda": ["octopus=0.7.4", "x86_64-microarch-level=3"], "node": {"cpu": "sandybridge"}},
        "sandybridge cannot run",
    ),
    "F13": (None, None, module("R", cpu="x86_64_v4") | {"node": {"cpu": "haswell"}}, "x86_64_v4"),
    "F16": (
        "V100",
        "470.57.02",
        {"modules": ["CUDA/11.3.1", "GCC/11.2.0"], "sources": built()},
        "refuses GCC 11.2.0",
    ),
    "F17": (
        "RTX 3090",
        "470.57.02",
        {"pip": ["torch==1.12.0+cu113"], "modules": ["cuda/10.1"], "sources": built()},
        "CUDA 10.1, which torch 1.12.0+cu113 refuses",
    ),
    "F18": (
        "A100",
        "535.104.05",
        {"conda": ["pytorch"], "locked": ["pytorch 2.5.1 cpu_mkl_py311_h1_108 conda-forge"]},
        "CPU build",
    ),
    "F29": (
        "A100",
        "535.104.05",
        {"conda": ["pytorch::pytorch=2.0.1", "pytorch-cuda=11.8", "mkl=2024.1"]},
        "iJIT_NotifyEvent",
    ),
}
WORKING = {
    "F01 cured": ("V100", "535.104.05", TORCH_11_8 | {"sources": built("7.0;8.0")}),
    "F29 cured": (
        "A100",
        "535.104.05",
        {"conda": ["pytorch::pytorch=2.0.1", "pytorch-cuda=11.8", "mkl=2024.0"]},
    ),
    "W01": ("A100", "470.57.02", {"pip": ["torch==2.0.1+cu118"]}),
    "W03": ("V100", "460.32.03", {"pip": ["torch==1.11.0+cu113"]}),
    "W04": ("RTX 4060", "570.26", {"pip": ["torch==2.8.0+cu128"]}),
    "W05": (
        "RX 6600",
        None,
        {"pip": ["torch==2.0.1+rocm5.4.2"], "variables": {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}},
    ),
    "W06": ("V100", "460", {"conda": ["cudatoolkit=11.6"], "modules": ["CUDAcompat/11.6"]}),
}


@pytest.mark.parametrize(("gpu", "driver", "env", "cause"), FAILING.values(), ids=FAILING)
def test_a_reported_failure_is_foreseen(judge, gpu, driver, env, cause):
    result = judge(gpu, driver, **env)
    assert result.verdict == "fails"
    assert cause in result.reason
    assert result.fix


@pytest.mark.parametrize(("gpu", "driver", "env"), WORKING.values(), ids=WORKING)
def test_what_is_reported_to_work_is_not_refused(judge, gpu, driver, env):
    assert judge(gpu, driver, **env).verdict == "works"


def test_w02_is_not_refused_though_only_its_binaries_can_tell(judge):
    assert judge("A100", "510.108.03", pip=["vllm==0.5.5+cu118"]).verdict == "unknown"
