import pytest

WHEEL = "cp311-cp311-manylinux_2_28_x86_64.whl"


@pytest.mark.parametrize(
    ("requirements", "gpu", "driver", "verdict", "said"),
    [
        ("", "A100", "390.46", "works", "no GPU code"),
        ("numpy", None, None, "unknown", "No rule knows numpy. To examine all of it, run gpuprov"),
        ("torch==2.8.0 onnxruntime-gpu", "A100", "580", "unknown", "No rule knows onnxruntime-gpu"),
        ("torch==2.8.0 ./project", "A100", "580", "unknown", "/project"),
        ("torch==2.8.0 jax[cuda12]==0.6.2", "A100", "580", "unknown", "must share"),
        ("torch==2.13.0 onnxruntime-gpu", "V100", "580", "fails", "no code for sm_70"),
        ("torch", "A100", "580", "unknown", "gpuprov lock"),
        ("torch>=2.8", "A100", "580", "unknown", "gpuprov lock"),
        ("torch==2.8.*", "A100", "525.60.13", "works", "for CUDA 12.8"),
        ("torch==2.8.0 torch==2.2.0;sys_platform=='darwin'", "A100", "580", "works", "2.8.0"),
        ("torch==2.13.0", "A100", "570.26", "fails", "needs driver 580"),
        ("torch==2.13.0", "V100", "580.65.06", "fails", "Use torch==2.13.0+cu126."),
        ("torch==2.7.1+cu128", "V100", "570.26", "fails", "Use torch==2.7.1+cu126."),
        ("torch==2.8.0+cu128", "V100", "570.26", "works", "sm_70"),
        ("torch==2.11.0+cu128", "V100", "570.26", "fails", "no code for sm_70"),
        ("torch==2.8.0+cu126", "V100", "590.44.01", "fails", "branch 580"),
        ("torch==2.8.0+cu126", "A100", "470.57.02", "fails", "Use torch==2.7.0+cu118."),
        ("torch==2.8.0+cu126", "B200", "570.26", "fails", "Use torch==2.8.0+cu129."),
        ("torch==2.8.0+cu128", "B300", "580.65.06", "degraded", "NVRTC"),
        ("torch==2.8.0+cu126", "A100", None, "unknown", "driver is not known"),
        ("torch==2.8.0+cu126", "Z9000", "580", "unknown", "GPUs are not known"),
        ("torch==1.13.1+cu117", "RTX 4090", "535", "degraded", "cuFFT"),
        ("torch==1.12.1+cu102", "V100", "418.39", "fails", "needs driver 440.33"),
        ("torch==9.0.0+cu130", "A100", "580", "unknown", "tables"),
        ("torch==9.0.0+cu130", "V100", "580", "fails", "CUDA 13.0 has dropped"),
        ("torch==9.0.0+cu190", "A100", "580", "unknown", "tables.floors"),
        ("torch==2.8.0+cpu", "A100", "570.26", "fails", "CPU build"),
        ("torch==2.8.0+rocm6.4", "A100", "570.26", "fails", "NVIDIA's"),
        ("torch==2.8.0", "MI250X", None, "fails", "Use torch==2.8.0+rocm6.4."),
        ("torch==2.2.0+rocm5.7", "MI300X", None, "fails", "Use torch==2.3.0+rocm6.0."),
        ("torch==2.8.0+rocm6.4", "MI50", "6.7.0", "degraded", "AMD does not support"),
        ("torch==2.8.0+rocm6.4", "RX 6600", None, "fails", "HSA_OVERRIDE_GFX_VERSION"),
        ("--index-url=https://example.org/whl/cu126 torch==2.8.0", "P100", "535", "works", "12.6"),
        ("--index-url=https://example.org/whl/cpu torch", "P100", "535", "fails", "CPU build"),
        (f"https://example.org/torch-2.8.0%2Bcu128-{WHEEL}", "P100", "535", "fails", "sm_60"),
        ("tensorflow[and-cuda]==2.18.0", "A100", "535", "works", "sm_80"),
        ("tensorflow[and-cuda]==2.18.0", "B200", "570.26", "degraded", "only through PTX"),
        ("tensorflow[and-cuda]==2.15.1", "H100", "525.60.13", "fails", "too new for driver"),
        ("tensorflow[and-cuda]==2.18.0", "A100", "470.57.02", "fails", "needs driver 525"),
        ("tensorflow==2.18.0", "A100", "535", "unknown", "tensorflow[and-cuda]"),
        ("tensorflow-cpu", "A100", "535", "fails", "Use tensorflow[and-cuda]==2.22.*."),
        ("tensorflow-rocm", "MI100", None, "unknown", "tables do not tell"),
        ("tensorflow-rocm", "A100", "535", "fails", "ROCm build"),
        ("jax==0.6.2", "A100", "535", "fails", "Use jax[cuda12]==0.6.2."),
        ("jax[cuda12]==0.6.2", "V100", "535", "works", "supports sm_70"),
        ("jax[cuda13]==0.8.0", "V100", "580", "fails", "has dropped"),
        ("jax[cuda12]==0.4.30", "B200", "580", "unknown", "tables do not tell"),
        ("jaxlib==0.1.57+cuda101", "V100", "396.26", "fails", "needs driver 418.39"),
        ("jax[cuda12]==0.6.2 tensorflow-cpu", "A100", "535", "degraded", "CPU build, beside"),
        ("torch>=2.6 tensorflow-cpu", "A100", "535", "unknown", "what torch"),
        ("cupy-cuda12x", "A100", "470.57.02", "fails", "needs driver 525"),
        ("torch==2.8.0+cu128 cupy-cuda13x", "A100", "570.26", "fails", "cupy-cuda13x needs driver"),
        ("torch==2.8.0+cu128 cupy-cuda12x", "A100", "570.26", "unknown", "No rule knows cupy"),
        (
            "torch==2.8.0+rocm6.4",
            "MI210",
            "6.3.6",
            "degraded",
            "on amdgpu 6.3.6. Use torch==2.7.0+rocm6.2",
        ),
        ("torch==2.8.0+rocm6.4", "MI210", "6.8.5", "works", "has code for gfx90a"),
        ("torch==2.8.0+rocm6.4", "MI210", "5.18.13", "works", "has code for gfx90a"),
    ],
)
def test_pip_pins(judge, requirements, gpu, driver, verdict, said):
    result = judge(gpu, driver, pip=requirements.split())
    assert result.verdict == verdict
    assert said in str(result)


@pytest.mark.parametrize(
    ("channel", "specs", "gpu", "verdict", "said"),
    [
        ("pytorch", "pytorch 1.10.1, cudatoolkit 11.3", "RTX A5000", "works", "sm_86"),
        ("pytorch", "pytorch=1.7.1, cudatoolkit=11.0", "RTX 3090", "works", "sm_86"),
        ("pytorch", "pytorch=1.7.1, cudatoolkit=10.1", "A100", "degraded", "1.7=*cuda11.0*"),
        ("pytorch", "pytorch=2.5.1, cpuonly", "A100", "fails", "CPU build"),
        ("conda-forge", "pytorch=2.8.0=cuda129*", "GTX 1080 Ti", "works", "sm_61"),
        ("conda-forge", "pytorch-gpu=2.10, cuda-version=13.0", "V100", "fails", "2.10=cuda129*"),
        ("conda-forge", "pytorch=2.5.1=cuda126*", "B200", "degraded", "only through PTX"),
        ("conda-forge", "pytorch=2.8.0", "A100", "unknown", "gpuprov lock"),
        ("other", "pytorch=2.5.1=gpu_cuda124*", "A100", "unknown", "tables do not tell"),
    ],
)
def test_conda_pins(judge, channel, specs, gpu, verdict, said):
    result = judge(gpu, conda=specs.split(", "), channels=[channel])
    assert result.verdict == verdict
    assert said in str(result)


@pytest.mark.parametrize(
    ("locked", "verdict"),
    [
        ([f"torch-2.8.0+cu126-{WHEEL}"], "unknown"),
        ([f"torch-2.8.0-{WHEEL}", f"nvidia_cuda_runtime_cu12-12.8.90-{WHEEL}"], "fails"),
        (["pytorch 2.8.0 cuda129_mkl_py311_h974e97e_302 conda-forge"], "unknown"),
        (["pytorch 1.10.1 py3.8_cuda11.3_cudnn8.2.0_0 pytorch"], "unknown"),
        (
            ["pytorch 1.10.1 py3.8_cuda11.3_cudnn8_0 pytorch", "mkl 2025.0.0 h1 conda-forge"],
            "fails",
        ),
        ([f"jaxlib-0.6.2-{WHEEL}", f"jax_cuda12_plugin-0.6.2-{WHEEL}"], "fails"),
        ([f"jaxlib-0.6.2-{WHEEL}"], "fails"),
        (["cuda-version 13.0 h1 conda-forge"], "unknown"),
        (["scipy-2.0-cp311-cp311-manylinux_2_34_x86_64.whl"], "fails"),
        (["scipy-2.0-cp311-cp311-manylinux2014_x86_64.manylinux_2_34_x86_64.whl"], "unknown"),
    ],
)
def test_an_unread_lock_can_fail_but_never_works(judge, locked, verdict):
    assert judge("GTX 1080 Ti", "535.104.05", pip=["torch"], locked=locked).verdict == verdict


def test_a_stale_lock_is_ignored(judge):
    assert judge("P100", pip=["torch"], locked=[f"torch-2.8.0+cu128-{WHEEL}"]).verdict == "fails"
    assert judge("P100", pip=["torch==2.8.0+cu126"]).verdict == "works"


def test_an_old_glibc_fails_and_rules_out_new_wheels_as_fixes(judge):
    result = judge("P100", pip=["torch==2.8.0+cu128"], node={"glibc": "2.17"})
    assert "needs glibc 2.28, not 2.17" in result.reason
    assert "Use torch==2.5.0+cu124." in result.fix


@pytest.mark.parametrize(
    ("driver", "compat", "verdict"),
    [
        *(("440.33", "11.6", "works"), ("440.33", "11.7", "fails"), ("440.33", "11.8", "unknown")),
        *(("510.47.03", "11.6", "works"), ("535.104.05", "11.6", "fails")),
    ],
)
def test_forward_compatibility_on_a_data_centre_card(judge, driver, compat, verdict):
    env = {"pip": ["torch==1.12.1+cu116"], "modules": [f"CUDAcompat/{compat}"]}
    assert judge("V100", driver, **env).verdict == verdict


@pytest.mark.parametrize(("module", "verdict"), [("rocm/6.0.2", "works"), ("rocm/5.7.1", "fails")])
def test_tensorflow_rocm_needs_its_release(judge, module, verdict):
    env = {"pip": ["tensorflow-rocm==2.14.0.600"], "modules": [module]}
    assert judge("MI100", None, **env).verdict == verdict


@pytest.mark.parametrize(("torch", "verdict"), [("2.9.1", "fails"), ("2.15.0", "works")])
def test_arm_has_builds_of_its_own(judge, torch, verdict):
    assert judge("GH200", pip=[f"torch=={torch}"], node={"cpu": "neoverse_v2"}).verdict == verdict


def test_a_fix_moves_the_add_ons_that_pin_torch(judge):
    result = judge("A100", "470.57.02", pip=["torch==2.8.0", "torchvision==0.23.0"])
    assert result.fix.startswith("Use torch==2.7.0+cu118 and torchvision==0.22.0.")


def test_a_fix_names_the_conda_package_that_the_user_did(judge):
    result = judge("V100", conda=["pytorch-gpu=2.10", "cuda-version=13.0"])
    assert result.fix.startswith("Use pytorch-gpu=2.10=cuda129*")


def test_a_site_adds_a_card_and_a_build(judge):
    tables = {
        "gpus": {"Z9000": {"arch": "sm_140"}},
        "floors": {"14": "700"},
        "builds": [{"package": "torch", "versions": "3.0", "cuda": "14.0", "targets": "sm_140"}],
    }
    env = {"pip": ["torch==3.0.0+cu140"]}
    assert judge("Z9000", "700.1", tables=tables, **env).verdict == "works"
    result = judge("Z9000", "700.1", tables=tables, pip=["torch==2.8.0+cu128"])
    assert (result.verdict, result.fix) == ("fails", "Use torch==3.0.0+cu140.")
    assert judge("Z9000", "700.1", **env).verdict == "unknown"


@pytest.mark.parametrize(("gpu", "verdict"), [("RX 6600", "works"), ("MI210", "fails")])
def test_an_override_holds_within_a_generation_alone(judge, gpu, verdict):
    override = {"HSA_OVERRIDE_GFX_VERSION": "10.3.0"}
    assert judge(gpu, None, pip=["torch==2.8.0+rocm6.4"], variables=override).verdict == verdict


def test_a_site_adds_an_amdgpu_driver(judge):
    tables = {"amdgpu": {"9.0": ["7.0", "8.0"]}}
    result = judge("MI210", "9.0.1", pip=["torch==2.8.0+rocm6.4"], tables=tables)
    assert result.verdict == "degraded"


def test_a_channel_s_password_is_not_repeated(judge):
    result = judge("A100", locked=["pytorch 2.8.0 cuda129_mkl https://me:s3cret@example.org"])
    assert "example.org" in str(result)
    assert "s3cret" not in str(result)


@pytest.mark.parametrize(
    ("marker", "python", "cpu", "verdict"),
    [
        ("python_version < '3.10'", "python=3.9", "zen2", "fails"),
        ("python_version >= '3.10'", "python=3.9", "zen2", "works"),
        ("python_version < '3.10'", "python", "zen2", "unknown"),
        ("python_version ~= 'x'", "python=3.9", "zen2", "unknown"),
        ("platform_machine == 'aarch64'", "python", "neoverse_n1", "fails"),
        ("platform_machine == 'aarch64'", "python", "zen2", "works"),
    ],
)
def test_markers_are_about_the_node_and_not_the_controller(judge, marker, python, cpu, verdict):
    env = {"pip": [f"torch==2.8.0+cu128; {marker}"], "conda": [python], "node": {"cpu": cpu}}
    assert judge("A100", "470.57.02", **env).verdict == verdict


def test_cupy_for_cuda_fails_on_amd(judge):
    assert judge("MI210", None, pip=["cupy-cuda12x"]).verdict == "fails"
