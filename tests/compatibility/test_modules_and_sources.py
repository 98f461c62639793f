import pytest

from gpuprov.compatibility.toolchains import Toolchain
from gpuprov.errors import InputError
from gpuprov.node.binaries import Inspection
from gpuprov.node.binaries.code import GpuCode
from gpuprov.site.profiles import Recipe

MODULE = {"modules": ["PyTorch/2.1.2-foss-2023a"], "from_module": ["torch"]}
SOURCE = {"git": "https://example.org/x.git"}


def seen(*targets, version="2.1.2", **needs):
    code = {"lib/libtorch_cuda.so": GpuCode.of(targets)} if targets else {}
    cudart = "12" if targets else None
    return {"torch": (version, Inspection(code, binaries=9, cuda_runtime=cudart, **needs))}


def test_a_module_is_unknown_until_it_is_declared_or_inspected(judge):
    assert judge("A100", modules=MODULE["modules"]).verdict == "unknown"
    assert "module_builds" in judge("A100", **MODULE).fix


@pytest.mark.parametrize(
    ("declared", "inspected", "verdict", "said"),
    [
        ("2.1.2+cu121", None, "works", "sm_70"),
        ("2.1.2+cu121 sm_80 sm_86", None, "fails", "in place of the module"),
        ("2.1.2+cu121", seen("sm_80"), "fails", "no code for sm_70"),
        (None, seen("sm_70"), "works", "sm_70"),
        (None, seen(), "fails", "CPU build"),
        (None, seen(), "fails", "delete the .inspected.json"),
        (None, seen(unread={"lib/libtorch_hip.so": "damaged"}), "unknown", "not known"),
        (None, seen("gfx90a"), "fails", "ROCm build"),
        (None, seen("sm_70", glibc="2.34"), "fails", "glibc 2.34"),
        (None, seen("sm_80", version="2.0.1"), "unknown", "not known"),
        ("2.1.2+cu121", seen(version="2.1.2+cpu"), "works", "sm_70"),
    ],
)
def test_an_inspection_outranks_the_tables_until_another_build_is_named(
    judge, declared, inspected, verdict, said
):
    builds = {"torch": declared} if declared else {}
    result = judge("V100", module_builds=builds, inspected=inspected, **MODULE)
    assert result.verdict == verdict
    assert said in str(result)


def test_the_linked_runtime_sets_the_driver_s_floor(judge):
    assert (
        "needs driver 525" in judge("V100", "470.57.02", inspected=seen("sm_70"), **MODULE).reason
    )


@pytest.mark.parametrize(
    ("gpu", "modules", "conda", "verdict", "said"),
    [
        ("RTX A5000", "CUDA/11.3.1 gnu9", "", "works", "can build"),
        ("RTX A5000", "CUDA/11.4.0 gnu11", "", "fails", "Use GCC 10 or older."),
        ("RTX A5000", "CUDA/11.4.1 gnu11", "", "works", "can build"),
        ("RTX 4090", "CUDA/11.7.0", "", "fails", "Use a CUDA from 11.8 to 13.5."),
        ("V100", "", "cuda-nvcc=13.0", "fails", "to 12.9"),
        ("V100", "GCC/12.3.0", "cuda-nvcc=12.9 gxx_linux-64=15", "fails", "refuses GCC 15"),
        ("V100", "CUDA", "", "unknown", "which nvcc"),
        ("A100", "CUDA/13.9.0", "", "unknown", "tables.toolkits"),
        ("MI100", "rocm/6.2.4", "", "works", "ROCm 6.2.4"),
        ("MI100", "rocm", "", "unknown", "by its version"),
    ],
)
def test_source_builds(judge, gpu, modules, conda, verdict, said):
    sources = {"ops": SOURCE | {"gpu": True, "modules": modules.split()}}
    result = judge(gpu, conda=conda.split(), sources=sources)
    assert result.verdict == verdict
    assert said in str(result)


def test_a_source_that_may_hold_no_cuda_is_not_blocked(judge):
    modules = ["CUDA/11.3.1", "GCC/12.3.0"]
    assert judge("V100", modules=modules, sources={"mpi4py": SOURCE}).verdict == "unknown"
    assert judge("V100", sources={"mpi4py": SOURCE}).verdict == "works"
    disabled = {"apex": SOURCE | {"gpu": True, "enabled": False}}
    assert judge("V100", modules=modules, sources=disabled).verdict == "works"


@pytest.mark.parametrize(
    ("module", "tool", "version"),
    [
        ("cuda11.8/toolkit/11.8.0", "cuda", "11.8.0"),
        ("cudatoolkit/23.9_12.2", "cuda", "12.2"),
        ("PyTorch/2.1.2-foss-2023a-CUDA-12.1.1", "cuda", "12.1.1"),
        ("cudnn/8.9", "cuda", None),
        ("gnu12/12.2.0", "gcc", "12"),
        ("Python/3.11.3-GCCcore-12.3.0", "gcc", "12.3.0"),
        ("gnuplot/5.4", "gcc", None),
    ],
)
def test_module_names(module, tool, version):
    assert Toolchain((module,)).loaded(tool) == version


def test_only_modules_that_stay_loaded_count():
    steps = [
        {"load": "rocm/6.0"},
        "purge",
        {"load": ["GCC/9.3.0", "CUDA/11.0"]},
        {"unload": "CUDA"},
        {"optional": "on", "enabled": True, "steps": [{"load": "GCC/12.3.0"}]},
        {"optional": "off", "steps": [{"load": "CUDA/12.1"}]},
    ]
    toolchain = Toolchain.of(Recipe(steps=steps).all_steps)
    assert [toolchain.loaded(tool) for tool in ("rocm", "cuda", "gcc")] == [None, None, "12.3.0"]


def test_a_mistyped_target_is_refused_rather_than_judged(judge):
    with pytest.raises(InputError, match="a version and any targets"):
        judge("A100", module_builds={"torch": "2.1.2+cu121 8.0"}, **MODULE)


def test_an_arch_list_of_names_is_unknown(judge):
    source = {"path": ".", "gpu": True, "variables": {"TORCH_CUDA_ARCH_LIST": "Turing"}}
    assert judge("A100", modules=["CUDA/12.1"], sources={"x": source}).verdict == "unknown"


@pytest.mark.parametrize(
    ("gpu", "modules", "targets", "verdict", "said"),
    [
        ("H200", "", "8.0", "fails", "ops has no code for sm_90"),
        ("H200", "CUDA", "8.0", "fails", "ops has no code for sm_90"),
        ("H200", "CUDA/13.9.0", "8.0", "fails", "ops has no code for sm_90"),
        ("H200", "CUDA/12.8.0", "8.0", "fails", "Remove TORCH_CUDA_ARCH_LIST"),
        ("H200", "", "8.0+PTX", "unknown", "which nvcc"),
        ("H200", "", "8.0;9.0", "unknown", "which nvcc"),
        ("MI100", "", "gfx90a;gfx942", "fails", "ops has no code for gfx908"),
        ("MI100", "rocm/6.2.4", "gfx90a", "fails", "Remove PYTORCH_ROCM_ARCH"),
        ("MI100", "rocm/6.2.4", "gfx908:xnack- gfx90a", "works", "ROCm 6.2.4"),
        ("MI100", "rocm/6.2.4", "${PYTORCH_ROCM_ARCH};gfx90a", "unknown", "which GPUs"),
    ],
)
@pytest.mark.parametrize("declared", [{"gpu": True}, {}], ids=["gpu", "plain"])
def test_an_arch_list_is_judged_whatever_the_compiler(
    judge, gpu, modules, targets, verdict, said, declared
):
    variable = "PYTORCH_ROCM_ARCH" if gpu == "MI100" else "TORCH_CUDA_ARCH_LIST"
    source = SOURCE | declared | {"variables": {variable: targets}}
    result = judge(gpu, modules=modules.split(), sources={"ops": source})
    assert result.verdict == verdict
    assert said in str(result)


def test_a_profiles_arch_list_is_ignored_since_the_build_overrides_it(judge):
    profile = {"modules": ["CUDA/12.8.0"], "variables": {"TORCH_CUDA_ARCH_LIST": "8.0"}}
    assert judge("H200", sources={"ops": SOURCE | {"gpu": True}}, **profile).verdict == "works"
