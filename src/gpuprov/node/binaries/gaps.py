"""Binaries that would fail on a GPU, as against those that were never meant for it."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from .code import Fit, GpuCode
from .scan import files_under, inspect_files

# These choose among kernels and engines at run time, and keep many outside the usual section.
# PyTorch's linalg library is MAGMA, which is loaded on demand and serves fewer GPUs than the rest.
_VENDOR_LIBRARY = re.compile(
    r"lib(cu(blas|dnn|dss|fft|file|pti|rand|solver|sparse|tensor)|nccl|npp|nv(?!fuser)"
    r"|(roc|hip)(blas|fft|rand|solver|sparse|alution|shmem)|rccl|MIOpen|amd|aotriton)"
    r"|.*nvshmem|libmagma|libtorch_cuda_linalg"
)
_DRIVER_LIBRARY = re.compile(r"lib(cuda|nvcuvid|nvoptix|nvidia-[\w-]+|drm_amdgpu)\.so.*")
_NAMED_FOR_ONE_KIND = re.compile(
    r"(?<![a-z])(sm_?\d{2}|gfx\d|cu(da)?\d{2}|rocm\d|hopper|blackwell|fa[23]|flash_attn_?3)", re.I
)


def missing_code(
    paths: Iterable[Path], gpus: Sequence[str], driver_cuda: str | None = None
) -> list[str]:
    """One sentence for each binary that holds GPU code, but none for one of these GPUs.

    Give it the frameworks' and source builds' files or folders: other packages often hold GPU
    code that the env never calls.
    """
    code = inspect_files((file, file) for file in files_under(paths)).code
    lacking: dict[str, dict[str, Fit]] = {}
    for gpu in gpus:
        for name, fit in essential_fits(code, gpu, driver_cuda).items():
            if fit < Fit.COMPILED_AT_LOAD:
                lacking.setdefault(name, {})[gpu] = fit
    return [_sentence(name, code[name], fits, driver_cuda) for name, fits in lacking.items()]


def essential_fits(
    code: Mapping[str, GpuCode], gpu: str, driver_cuda: str | None
) -> dict[str, Fit]:
    """How a GPU is served by each binary that it depends on.

    Vendor libraries are left out. So is a plug-in for other GPUs, if something else serves this
    one.
    """
    own = (name for name in code if not is_vendor_library(name))
    fits = {name: code[name].fit(gpu, driver_cuda) for name in own}
    if all(fit < Fit.COMPILED_AT_LOAD for fit in fits.values()):
        return fits
    return {
        name: fit
        for name, fit in fits.items()
        if fit >= Fit.COMPILED_AT_LOAD or not is_plug_in(name, code[name])
    }


def is_driver_library(soname: str) -> bool:
    return bool(_DRIVER_LIBRARY.fullmatch(soname))


def is_vendor_library(path: str) -> bool:
    return bool(_VENDOR_LIBRARY.match(os.path.basename(path)))


def is_plug_in(name: str, code: GpuCode) -> bool:
    for_single_gpus = all(re.fullmatch(r"\w+_\d+[af]", target) for target in code.main_targets)
    # A wheel's folder of bundled libraries bears the wheel's name, such as faiss_gpu_cu12.libs.
    package_and_file = "/".join(p for p in Path(name).parts[-2:] if not p.endswith(".libs"))
    return for_single_gpus or bool(_NAMED_FOR_ONE_KIND.search(package_and_file))


def _sentence(name: str, code: GpuCode, fits: Mapping[str, Fit], driver_cuda: str | None) -> str:
    built_for = ", ".join(code.main_targets)
    sentence = f"{name} has no code for {', '.join(fits)}: it was built for {built_for}"
    if Fit.PTX_TOO_NEW in fits.values():
        sentence += f", and its PTX needs a driver for CUDA {code.ptx_cuda}, not {driver_cuda}"
    return f"{sentence}."
