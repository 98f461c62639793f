"""What no binary shows."""

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpuprov.hardware.tables import table

TORCH_118, JAX = "torch==2.0.1+cu118", "jax[cuda12]==0.4.38"


@pytest.mark.parametrize(
    ("pip", "gpu", "driver", "modules", "verdict", "said"),
    [
        (f"{TORCH_118} flash-attn==2.6.3", "V100", "535", "", "fails", "needs sm_80"),
        (f"{TORCH_118} flash-attn==2.6.3", "A100", "535", "", "unknown", "which nvcc builds"),
        (f"{TORCH_118} flash-attn==2.6.3", "A100", "535", "CUDA/12.1", "fails", "refuses"),
        ("torch==2.2.0+cu118 triton==2.2.0", "A100", "470.57.02", "", "fails", "needs driver 525"),
        (f"{TORCH_118} numpy==2.0.1", "A100", "535", "", "fails", "Use numpy<2."),
        (f"{TORCH_118} deepspeed==0.11.1", "A100", "535", "CUDA/12.2", "fails", "refuses nvcc"),
        (f"{TORCH_118} deepspeed==0.11.1", "A100", "535", "CUDA/11.7", "unknown", "No rule"),
        ("torch==2.3.0 deepspeed==0.14.0", "A100", "550", "CUDA/12.4", "fails", "refuses nvcc"),
        ("torch==2.3.0 deepspeed==0.15.0", "A100", "550", "CUDA/12.4", "unknown", "No rule"),
        ("torch==2.3.0 xformers==0.0.24", "T4", "535", "", "fails", "Use xformers==0.0.26.post1."),
        ("torch==2.3.* xformers==0.0.27", "T4", "535", "", "unknown", "No rule knows xformers"),
        (JAX, "A100", "550", "CUDA/12.1", "fails", "Use jax[cuda12]>=0.5.0."),
        (JAX, "A100", "550", "CUDA/12.4", "works", "supports sm_80"),
        (f"{JAX} nvidia-cudnn-cu12==8.9.7", "A100", "550", "", "fails", "nvidia-cudnn-cu12==9.*"),
        ("tensorflow==2.18.0", "A100", "550", "CUDA/12.5 cuDNN/8.9", "fails", "libcudnn.so.9"),
        ("tensorflow==2.18.0", "A100", "550", "CUDA/12.5 cuDNN/9.3", "works", "sm_80"),
        ("tensorflow[and-cuda]==2.16.1", "A100", "550", "", "fails", "sees no GPU"),
        ("tensorflow==2.16.1", "A100", "550", "CUDA/12.3 cuDNN/8.9", "works", "sm_80"),
        ("openmm[cuda12] nvidia-cuda-nvrtc-cu12==12.6.77", "T4", "550", "", "fails", "cu12<12.5"),
        ("openmm nvidia-cuda-nvrtc-cu12==12.6.77", "T4", "550", "", "unknown", "No rule"),
        ("torch==2.5.1", "A100", "550", "CUDA/12.3", "unknown", "may hide"),
    ],
)
def test_limits(judge, pip, gpu, driver, modules, verdict, said):
    result = judge(gpu, driver, pip=pip.split(), modules=modules.split())
    assert (result.verdict, said in str(result)) == (verdict, True), result


@pytest.mark.parametrize(("count", "verdict"), [(1, "works"), (4, "degraded")])
def test_a_fault_between_gpus_needs_several(judge, count, verdict):
    node = {"gpu": {"model": "RTX 5090", "count": count}}
    assert judge(None, "570.26", pip=["torch==2.7.0+cu128"], node=node).verdict == verdict


def test_every_row_has_a_source_and_only_keys_that_are_read():
    conditions = "versions origin gpu_from gpu_below gpus_from driver_below cuda beside toolkit"
    optional = {*conditions.split(), "own_cuda_only", "unless_set", "use"}
    for row in table("limits")["limits"]:
        assert row.keys() - optional == {"package", "verdict", "reason", "source"}, row
        SpecifierSet(row.get("versions", ""))
        cured = Requirement(row.get("use", row["package"])).name
        assert cured in (row["package"], Requirement(row.get("beside", "none")).name)
