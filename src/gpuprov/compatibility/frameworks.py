"""One build of a framework against one class's GPUs."""

from collections.abc import Iterator, Mapping

from gpuprov.compatibility.builds import MODULE, Build
from gpuprov.compatibility.nvidia import Machine, driver_problems, dropped_gpus
from gpuprov.compatibility.packages import PIP
from gpuprov.compatibility.verdicts import Result
from gpuprov.hardware.toolkits import Runtime, cuda_version
from gpuprov.hardware.versions import older, series
from gpuprov.node.binaries.code import Fit, GpuCode
from gpuprov.node.binaries.gaps import essential_fits

_VENDORS = {"nvidia": "NVIDIA", "amd": "AMD"}


def judge_build(build: Build, machine: Machine) -> Iterator[Result]:
    """For a class with GPUs."""
    runtime, vendor = build.runtime, machine.target.gpu_vendor
    if not runtime:
        yield Result("unknown", f"It is not known what {build} was built for.", _next_step(build))
    elif runtime.kind == "cpu":
        fix = "To keep it on purpose, waive the env's compatibility check."
        yield Result("fails", f"{build} is a CPU build, which cannot use the GPUs.", fix)
    elif vendor and runtime.vendor != vendor:
        kind = Runtime(runtime.kind)
        yield Result("fails", f"{build} is a {kind} build, but the GPUs are {_VENDORS[vendor]}'s.")
    else:
        if runtime.kind == "cuda":
            yield from driver_problems(str(build), runtime.version, machine)
        else:
            yield from _amdgpu_results(build, runtime, machine)
        yield from _gpu_results(build, runtime, machine)


def judge_code(name: str, code: Mapping[str, GpuCode], machine: Machine) -> Iterator[Result]:
    driver, cuda = machine.target.driver, machine.target.cuda
    for gpu in machine.gpus:
        fit = min(essential_fits(code, gpu, cuda).values(), default=Fit.NATIVE)
        only_ptx = f"{name} runs on {gpu} only through {'PTX' if gpu[:2] == 'sm' else 'SPIR-V'}"
        if fit is Fit.NATIVE:
            yield Result("works", f"{name} has code for {gpu}.")
        elif fit is Fit.COMPILED_AT_LOAD:
            yield Result("degraded", f"{only_ptx}, which the driver must compile at start-up.")
        elif fit is Fit.NONE:
            yield Result("fails", f"{name} has no code for {gpu}.", no_code_for=(gpu,))
        elif driver and machine.tables.is_known_branch(driver):
            reason = f"{only_ptx}, which is too new for driver {driver} (CUDA {cuda})."
            yield Result("fails", reason)
        else:
            reason = f"{only_ptx}, and the tables lack what driver {driver} can compile."
            yield Result("unknown", reason, "Add its branch under tables.branches.")


def _gpu_results(build: Build, runtime: Runtime, machine: Machine) -> Iterator[Result]:
    name = str(build)
    if code := build.code or _published_code(build, runtime, machine):
        results = list(judge_code(name, code, machine))
        yield from results
        if all(result.verdict != "fails" for result in results):
            caveats = _nvrtc_results if runtime.kind == "cuda" else _unsupported_by_amd
            yield from caveats(build, runtime, machine)
    elif runtime.kind == "cuda" and (dropped := list(dropped_gpus(name, runtime.version, machine))):
        yield from dropped
    elif _is_made_for(build, runtime, machine):
        yield Result("works", f"{name} supports {', '.join(machine.gpus)}.")
    else:
        reason = f"The tables do not tell whether {name} has code for {', '.join(machine.gpus)}."
        yield Result("unknown", reason, _next_step(build))


def _published_code(build: Build, runtime: Runtime, machine: Machine) -> dict[str, GpuCode]:
    """A module that is declared by a wheel's version is taken to be that wheel."""
    origin = PIP if build.origin == MODULE else build.origin
    wanted = (origin, series(build.version), runtime.kind, series(runtime.version))
    for row in machine.tables.published(build.package, machine.platform):
        if (row.origin, row.series, row.runtime.kind, series(row.runtime.version)) == wanted:
            return {build.package: GpuCode.of(row.targets, cuda_version(runtime))}
    return {}


def _is_made_for(build: Build, runtime: Runtime, machine: Machine) -> bool:
    """For builds with no list of targets: JAX, and AMD's own builds of TensorFlow."""
    if not runtime.version:
        return False
    if runtime.kind == "rocm":
        supported = machine.tables.rocm_gpus(runtime.version)
        return build.package == "tensorflow" and all(gpu in supported for gpu in machine.gpus)
    own = machine.tables.jax_gpus().get(series(build.version))
    toolkit = machine.tables.find_toolkit(runtime.version)
    if build.package != "jax" or not (build.is_read or (own and toolkit)):
        return False
    ranges = [each for each in (own, toolkit and toolkit.gpus) if each]
    return all(each.covers(gpu) for each in ranges for gpu in machine.gpus)


def _nvrtc_results(build: Build, runtime: Runtime, machine: Machine) -> Iterator[Result]:
    """PyTorch compiles some kernels as it runs, and that compiler must know the GPU.

    It falls back on an older GPU's code up to CUDA 11.0, and from PyTorch 1.13 up to CUDA 11.7.
    """
    toolkit = machine.tables.find_toolkit(runtime.version)
    if build.package != "torch" or not toolkit or older(toolkit.version, "11.1"):
        return
    for gpu in filter(toolkit.gpus.predates, machine.gpus):
        cause = f"{build} has a run-time compiler (NVRTC) that predates {gpu}"
        if older(build.version, "1.13"):
            yield Result("fails", f"{cause}, so TorchScript and some operators fail.")
        elif not older(toolkit.version, "11.8"):
            yield Result("degraded", f"{cause}, so the operators that use it may fail.")


def _unsupported_by_amd(build: Build, runtime: Runtime, machine: Machine) -> Iterator[Result]:
    supported = machine.tables.rocm_gpus(runtime.version)
    for gpu in machine.gpus:
        if supported and gpu not in supported:
            reason = f"{build} has code for {gpu}, but AMD does not support it in {runtime}."
            yield Result("degraded", reason)


def _amdgpu_results(build: Build, runtime: Runtime, machine: Machine) -> Iterator[Result]:
    """Such a pair often runs, so it stops no build."""
    driver = machine.target.driver or ""
    if machine.tables.driver_suits_rocm(driver, runtime.version or "") is False:
        reason = f"{build} uses {runtime}, which AMD does not support on amdgpu {driver}."
        yield Result("degraded", reason, f"Install the amdgpu driver of {runtime}.")


def _next_step(build: Build) -> str:
    if build.origin == MODULE:
        return (
            f"A deploy inspects {build.package} if it is under from_module. "
            "Until then, declare it under module_builds."
        )
    return "`gpuprov verify` tries it on the GPUs." if build.is_read else ""
