"""Each kind of fault, from the wheels to what `check` says. One lock serves many classes."""

from pathlib import PurePath

import yaml

from gpuprov.compatibility import check_site
from gpuprov.hardware.target import Target
from gpuprov.site import load_site
from tests.elf import extension, library

ALL = "sm_70 sm_80 sm_90"
TO_NVIDIA = "$ORIGIN/../nvidia/lib"
C10 = "_ZN3c103addEv _ZN3c103mulEv _ZN3c103divEv"


def nvidia(project, name, release, soname, **options):
    content = library(soname, **options)
    project.wheel(name, release, {f"nvidia/lib/{soname}": content})
    return content


def torch(project, version="2.5.1", needs=(), requires=()):
    c10 = library("libc10.so", defines=C10)
    module = extension(needs=(c10, *needs), gpu=ALL, rpath=f"$ORIGIN/lib:{TO_NVIDIA}")
    project.wheel("torch", version, {"torch/_C.so": module, "torch/lib/libc10.so": c10}, requires)
    return c10


def on(project, gpu="A100", driver="550.54.15", **keys):
    project.classes({"node": (gpu, driver)}, **keys)
    return project.check()


def test_code_that_misses_the_card_or_the_driver_in_any_package(project):
    project.wheel("kernels", "1", {"kernels/_C.so": extension(gpu="sm_80 compute_80 12.8 zstd")})
    project.classes({"node": ("A100", "535.104.05")})
    assert "compressed with zstd, which driver 535.104.05" in project.judge("kernels")
    assert on(project) == "works. kernels 1 has code for sm_80."
    assert on(project, "V100").startswith("fails. kernels 1 has no code for sm_70.")
    assert "PTX, which is too new for driver 550" in on(project, "H100")
    assert on(project, "H100", "570.26").startswith(
        "degraded. kernels 1 runs on sm_90 only through"
    )
    assert project.check("--driver", "550").startswith("fails")


def test_a_part_that_cannot_run_is_named_and_plug_ins_raise_no_alarm(project):
    files = {
        "serve/_C.so": extension(gpu=ALL),
        "serve/_moe.so": extension("_moe", gpu="sm_80 sm_90"),
        "serve/_hopper.so": extension("_hopper", gpu="sm_90a"),
        "serve/_tbb.so": extension("_tbb", needs=(library("libtbb.so.12"),)),
        "serve/libtensorrt.so": library(needs=(library("libnvinfer.so.10"),), gpu=ALL),
    }
    project.wheel("serve", "1", files)
    assert project.judge("serve").startswith("works.")
    assert on(project, "V100") == "degraded. _moe of serve 1 has no code for sm_70."


def test_a_nodes_own_cuda_counts_only_where_it_is_declared_or_loaded(project):
    cublas = library("libcublas.so.12")
    project.wheel("runtime", "1", {"runtime/_C.so": extension(needs=(cublas,), gpu=ALL)})
    assert "fails. runtime 1 needs libcublas.so.12, which nothing provides." in project.judge(
        "runtime"
    )
    assert on(project, modules=["CUDA/12.4.0"]).startswith("works.")
    assert on(project, modules=["CUDA/11.8.0"]).startswith("fails.")
    assert on(project, modules=["site-stack/2026"]).startswith("unknown.")
    assert on(project, libraries=["CUDA/12.2"]).startswith("works.")
    assert on(project, libraries=["libcublas.so.12.4.5"]).startswith("works.")
    assert on(project, libraries=["libcublas.so.11"]).startswith("fails.")


def test_a_library_that_is_opened_by_name(project):
    nvidia(project, "nvidia-cublas-cu11", "11.11", "libcublas.so.11")
    nvidia(project, "nvidia-cublas-cu12", "12.4", "libcublas.so.12")
    project.wheel("speech", "1", {"speech/_C.so": extension(gpu=ALL, text="libcublas.so.12")})
    said = project.judge("speech==1", "nvidia-cublas-cu11")
    assert "needs libcublas.so.12, which nothing provides: the env has libcublas.so.11." in said
    said = project.judge("speech==1", "nvidia-cublas-cu12")
    assert "on none of its run paths" in said
    path = yaml.safe_load(said.split("`")[1])["variables"]
    assert path == {"LD_LIBRARY_PATH": "${CONDA_PREFIX}/lib/python3.11/site-packages/nvidia/lib"}
    project.ask("speech==1", "nvidia-cublas-cu12", variables=path)
    assert project.check().startswith("works.")


def test_an_add_on_relies_on_what_torch_has_loaded_and_on_its_symbols(project):
    cudart = nvidia(project, "nvidia-cuda-runtime-cu12", "12.4.127", "libcudart.so.12")
    c10 = torch(project, needs=(cudart,), requires=["nvidia-cuda-runtime-cu12"])
    for version, symbol in {"1": "_ZN3c103addEv", "2": "_ZN3c103powEv"}.items():
        module = extension(needs=(c10, cudart), calls=symbol, gpu=ALL)
        project.wheel("addon", version, {"addon/_C.so": module})
    assert project.judge("torch", "addon==2") == (
        "fails. addon 2 needs _ZN3c103powEv which torch 2.5.1 lacks. Use addon==1."
    )
    assert project.judge("torch", "addon==1").startswith("works.")


def test_glibc_and_libstdcxx_whatever_the_wheels_tag_says(project):
    libm = library("libm.so.6", defines="exp2", version="GLIBC_2.29")
    cxx = library("libstdc++.so.6", defines="thrower", version="GLIBCXX_3.4.29")
    late = extension("_late", needs=(libm, cxx), calls="exp2 thrower")
    project.wheel("app", "1", {"app/_C.so": extension(), "app/_late.so": late})
    assert project.judge("app").startswith("fails. app 1 needs glibc 2.29, not 2.28.")
    assert "GLIBCXX_3.4.29, but systems with glibc 2.31 have 3.4.28" in on(project, glibc="2.31")
    assert on(project, glibc="2.31", modules=["GCC/12.3.0"]).startswith("works.")
    assert on(project, glibc="2.35").startswith("works.")
    assert "the profile's GCC 9.3.0 has 3.4.28" in on(project, glibc="2.35", modules=["GCC/9.3.0"])

    files = {"lib/libstdc++.so.6.0.33": cxx, "lib/libstdc++.so.6": PurePath("libstdc++.so.6.0.33")}
    project.conda({"libstdcxx-ng 14 0": ([], files)})
    project.classes({"node": ("A100", "550.54.15")}, glibc="2.31")
    assert project.judge("app", conda=["libstdcxx-ng"]).startswith("works.")

    apart = {"apart/_C.so": extension(needs=(cxx,), calls="thrower", runpath="$ORIGIN")}
    project.wheel("apart", "1", apart), project.wheel("apart", "2", apart, ["app"])
    assert project.judge("apart==1", conda=["libstdcxx-ng"]).startswith("fails.")
    assert project.judge("apart==2", conda=["libstdcxx-ng"]).startswith("works.")


def test_a_modules_library_hides_the_envs(project):
    symbol, soname = "__nvJitLinkComplete_12_4", "libnvJitLink.so.12"
    jit = nvidia(project, "nvidia-nvjitlink-cu12", "12.4.127", soname, defines=symbol, version="J")
    options = {"needs": (jit,), "calls": symbol, "runpath": "$ORIGIN"}
    sparse = nvidia(project, "nvidia-cusparse-cu12", "12.3.1", "libcusparse.so.12", **options)
    torch(project, needs=(sparse,), requires=["nvidia-cusparse-cu12", "nvidia-nvjitlink-cu12"])
    assert project.judge("torch").startswith("works.")
    said = on(project, modules=["CUDA/12.3.0"])
    assert said.startswith("fails. libnvJitLink.so.12 of the profile's CUDA 12.3.0 hides")
    assert on(project, modules=["CUDA/12.6.0"]).startswith("works.")
    assert on(project, modules=["CUDA/11.8.0"]).startswith("works.")


def test_two_packages_write_the_same_file(project):
    nvidia(project, "nvidia-nccl-cu12", "2.29", "libnccl.so.2", defines="old")
    nvidia(project, "nvidia-nccl-cu13", "2.30", "libnccl.so.2", defines="new")
    for name in ("one", "two"):
        project.wheel(name, "1", {"tests/test_it.py": name, "shared/same.py": ""})
    said = project.judge("nvidia-nccl-cu12", "nvidia-nccl-cu13")
    assert "fails. nvidia-nccl-cu12 2.29 and nvidia-nccl-cu13 2.30 both write nvidia/lib/" in said
    assert project.judge("one", "two").startswith("works.")


def test_variants_and_the_one_that_must_match_torch(project):
    torch(project)
    variants = {
        f"bitsandbytes/libbitsandbytes_cuda{cuda}.so": library(gpu=ALL, needs=needs)
        for cuda, needs in {"118": (library("libcudart.so.11.0"),), "123": ()}.items()
    }
    cxx = library("libstdc++.so.6", defines="thrower", version="GLIBCXX_3.4.32")
    variants["bitsandbytes/libbitsandbytes_cpu.so"] = library(needs=(cxx,), calls="thrower")
    project.wheel("bitsandbytes", "0.42.0", variants)
    project.wheel("bitsandbytes", "0.50.0", variants)
    assert project.judge("torch", "bitsandbytes==0.42.0") == (
        "fails. bitsandbytes 0.42.0 has no library for torch's CUDA 12.4. Use bitsandbytes==0.50.0."
    )


def test_a_dependency_that_a_package_with_kernels_can_do_without(project):
    project.wheel("extra", "1", {"extra/_C.so": extension(gpu="sm_90")})
    project.wheel("serve", "1", {"serve/_C.so": extension(gpu=ALL)}, ["extra"])
    project.wheel("wrapper", "1", requires=["extra"])
    assert project.judge("serve") == "degraded. _C of extra 1 has no code for sm_80."
    assert project.judge("wrapper").startswith("fails. extra 1 has no code for sm_80.")


def test_a_torch_newer_than_the_tables_is_judged_from_its_binaries(project):
    cudart = nvidia(project, "nvidia-cuda-runtime-cu12", "12.9.1", "libcudart.so.12")
    torch(project, "9.0.0", needs=(cudart,), requires=["nvidia-cuda-runtime-cu12"])
    assert project.judge("torch") == "works. torch 9.0.0 for CUDA 12.9 has code for sm_80."
    assert "no code for sm_120" in on(project, "RTX 5090", "580.65.06")
    project.wheel("torch", "9.1.0", {"torch/_C.so": extension()})
    assert "torch 9.1.0 is a CPU build" in project.judge("torch==9.1.0")


def test_a_binary_that_cannot_be_read_leaves_it_unknown(project):
    project.wheel("app", "1", {"app/_C.so": extension()[:2000]})
    assert project.judge("app").startswith("unknown. app 1 was not examined in full")
    assert "Not examined: app." in project.run("check").stdout


def test_a_class_without_gpus_needs_no_library_that_is_opened_for_them(project):
    project.wheel("speech", "1", {"speech/_C.so": extension(gpu=ALL, text="libcublas.so.12")})
    assert project.judge("speech").startswith("fails.")
    site, cpus = load_site(project.folder / "site.yaml"), Target("zen2", "2.28", gpus=())
    assert check_site(site, {"node": cpus})["e", "node"].verdict == "works"


def test_condas_optional_cuda_is_quiet_and_its_libraries_for_ctypes_are_not(project):
    plug_in = library(gpu="sm_90", needs=(library("libcudart.so.13"),))
    project.conda(
        {
            "ucx 1 0": ([], {"lib/ucx/libucx_cuda.so": plug_in}),
            "libboost 1 0": ([], {"lib/libboost.so": library(gpu="sm_80")}),
            "boost 1 0": (["libboost"], {}),
        }
    )
    assert project.judge(conda=["ucx", "boost"]) == "works. libboost 1 has code for sm_80."
    assert on(project, "V100").startswith("fails. libboost 1 has no code for sm_70.")


def test_a_bundled_library_is_no_plug_in_for_being_named_after_its_wheel(project):
    bundled = library("libsearch.so", gpu="sm_70 sm_80")
    module = extension("_swig", needs=(bundled,), rpath="$ORIGIN/../search_cu12.libs")
    files = {"search/_swig.so": module, "search_cu12.libs/libsearch.so": bundled}
    project.wheel("search-cu12", "1", files)
    project.judge("search-cu12")
    assert on(project, "H100").startswith("fails. search-cu12 1 has no code for sm_90.")


def test_a_cuda_runtime_that_only_python_code_opens(project):
    nvidia(project, "nvidia-cuda-runtime", "13.0.96", "libcudart.so.13")
    assert "needs driver 580" in project.judge("nvidia-cuda-runtime")


def test_tensorflow_refuses_an_older_cudnn_than_it_was_built_for(project):
    nvidia(project, "nvidia-cuda-runtime-cu12", "12.5.82", "libcudart.so.12")
    for release in ("9.1.0.70", "9.3.0.75"):
        nvidia(project, "nvidia-cudnn-cu12", release, "libcudnn.so.9")
    files = {"tensorflow/_C.so": extension(gpu=ALL)}
    project.wheel("tensorflow", "2.18.0", files, ["nvidia-cudnn-cu12==9.3.0.75; extra == 'gpu'"])
    said = project.judge("tensorflow", "nvidia-cuda-runtime-cu12", "nvidia-cudnn-cu12==9.1.0.70")
    assert "for cuDNN 9.3, and refuses release 9.1.0.70. Use nvidia-cudnn-cu12==9.3.0.75." in said


def test_what_comes_from_a_module_is_not_vouched_for(project):
    project.wheel("addon", "1", {"addon/_C.so": extension(needs=(library("libc10.so"),), gpu=ALL)})
    env = {"from_module": ["torch", "kornia"], "module_builds": {"torch": "2.5.1+cu121"}}
    project.classes({"node": ("A100", "550.54.15")}, env=env)
    said = project.judge("addon")
    assert said.startswith("unknown. addon 1 links to the module's torch")
    assert "No build has inspected kornia" in said
