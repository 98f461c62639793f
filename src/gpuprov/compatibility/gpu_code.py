"""Whether the GPU code in a part of a package, or in NVIDIA's libraries, serves a class."""

from collections.abc import Iterator
from dataclasses import replace

from gpuprov.compatibility.contents import EnvContents
from gpuprov.compatibility.frameworks import judge_code
from gpuprov.compatibility.nvidia import Machine, driver_problems
from gpuprov.compatibility.verdicts import Hold, Result
from gpuprov.hardware.libraries import stem
from gpuprov.hardware.versions import older
from gpuprov.linking.evidence import Part
from gpuprov.node.binaries.code import Fit, GpuCode, numbers

# Source: RAPIDS' notes on rapids_cuda_enable_fatbin_compression.
_FIRST_DRIVER_WITH_ZSTD = "550.54.14"
_ESSENTIAL = ("libcudnn", "libcublas")
# cuFFT is not among these, as it keeps most of its kernels in a form of its own.
_PARTIAL = ("libcurand", "libcusolver", "libcusparse", "libnccl")


def code_results(who: str, part: Part, contents: EnvContents, machine: Machine) -> Iterator[Result]:
    code, downgrade = part.gpu_code, contents.older_than(part.package)
    if part.cuda and machine.target.gpu_vendor == "nvidia":
        for result in driver_problems(f"{who}, for CUDA {part.cuda},", part.cuda, machine):
            yield result.blaming(downgrade)
    if part.main and part.cuda and not code and machine.gpus:
        yield Result("works", f"{who} is for CUDA {part.cuda}, which suits the driver.")
    for gpu in machine.gpus if code else ():
        one = replace(machine, target=replace(machine.target, gpus=(gpu,)))
        is_too_new = all(_predates(held, gpu) for held in code.values())
        for result in judge_code(who, code, one):
            if result.verdict == "degraded" and not part.main:
                continue  # it does run, through PTX
            needs_newer = is_too_new or result.verdict == "degraded"
            yield result.blaming(Hold(part.package) if needs_newer else downgrade)
            too_new = (held.has_too_new_ptx(gpu, machine.target.cuda) for held in code.values())
            if result.verdict == "works" and any(too_new):
                reason = f"{who} has some kernels for {gpu} only as PTX that is too new"
                reason += f" for driver {machine.target.driver}."
                yield Result("degraded", reason).blaming(downgrade)


def compression_results(
    who: str, part: Part, contents: EnvContents, machine: Machine
) -> Iterator[Result]:
    driver = machine.target.driver
    is_old = machine.target.cuda and older(driver, _FIRST_DRIVER_WITH_ZSTD)
    if is_old and not machine.compat and any(held.zstd for held in part.code.values()):
        reason = f"{who} is compressed with zstd, which driver {driver} cannot unpack."
        fix = f"Upgrade the driver to {_FIRST_DRIVER_WITH_ZSTD} or newer."
        yield Result("fails", reason, fix).blaming(contents.older_than(part.package))


def vendor_results(contents: EnvContents, machine: Machine) -> Iterator[Result]:
    """NVIDIA's libraries have many GPU-specific kernels, so any code for a card counts."""
    for vendor in contents.binaries.vendors:
        library = stem(vendor.sonames[0])
        if not vendor.targets or library not in (*_ESSENTIAL, *_PARTIAL):
            continue
        code = GpuCode.of(vendor.targets.split())
        for gpu in (gpu for gpu in machine.gpus if code.fit(gpu) is Fit.NONE):
            reason = f"{contents.packages[vendor.package]} has no code for {gpu}."
            hold = Hold(vendor.package) if _predates(code, gpu) else None
            result = Result("fails" if library in _ESSENTIAL else "degraded", reason)
            yield result.blaming(hold or contents.older_than(vendor.package))


def _predates(code: GpuCode, gpu: str) -> bool:
    """Whether the GPU is newer than all that the code was built for, so no older release helps."""
    has_ptx = any(target.startswith("compute_") for target in code.main_targets)
    return not has_ptx and all(numbers(gpu)[:1] > numbers(t)[:1] for t in code.main_targets)
