"""One env against one class: the rules put together. Nothing here reads a file."""

from collections.abc import Iterator
from dataclasses import replace

from gpuprov.compatibility import coverage, fixes, run_time
from gpuprov.compatibility.binaries import judge_binaries
from gpuprov.compatibility.builds import (
    CPU,
    MODULE,
    Build,
    cuda_runtime,
    installed_cuda,
    named_runtime,
)
from gpuprov.compatibility.contents import EnvContents
from gpuprov.compatibility.frameworks import judge_build, judge_code
from gpuprov.compatibility.limits import judge_limits
from gpuprov.compatibility.nvidia import Machine, driver_problems, dropped_gpus
from gpuprov.compatibility.packages import PIP
from gpuprov.compatibility.sources import judge_source
from gpuprov.compatibility.system import judge_system
from gpuprov.compatibility.toolchains import packaged
from gpuprov.compatibility.verdicts import Hold, Result, joined, worst
from gpuprov.hardware.toolkits import cuda_version
from gpuprov.hardware.versions import version_key


def judge_env(contents: EnvContents, machine: Machine) -> Result:
    results = list(judge_system(contents, machine.target))
    if _may_use_gpus(contents) and (wrong := list(_override_problems(machine))):
        return coverage.with_coverage(worst([*results, *wrong]), contents)
    if machine.gpus:
        results += (_build_result(b, contents, machine) for b in contents.builds.values())
        results += _other_results(contents, machine)
    elif machine.target.gpus is None and _may_use_gpus(contents):
        fix = "Declare the class's gpu: its model, or the arch of a card that the tables lack."
        results.append(Result("unknown", "The GPUs are not known.", fix))
    elif _may_use_gpus(contents):
        results.append(Result("works", "The class has no GPU, so the env runs on its CPUs."))
    results += judge_limits(contents, machine)
    results += judge_binaries(contents, machine)
    result = worst([*results, *coverage.gaps(contents, machine)])
    reason = result.reason or f"The env {'holds' if contents.lock else 'names'} no GPU code."
    return coverage.with_coverage(replace(result, reason=reason), contents)


def _override_problems(machine: Machine) -> Iterator[Result]:
    """An override works only within a generation: the gfx name without its last two digits."""
    for gpu in machine.physical_gpus if machine.physical_gpus != machine.gpus else ():
        if gpu[:-2] != (override := machine.gpus[0])[:-2]:
            reason = f"HSA_OVERRIDE_GFX_VERSION gives {override} code to {gpu}, which crashes."
            yield Result("fails", reason, "Set it only on the archs that need it.")


def _build_result(build: Build, contents: EnvContents, machine: Machine) -> Result:
    others = [other.runtime for other in contents.builds.values() if other.runtime != CPU]
    if build.runtime == CPU and others:
        uses = "uses" if any(others) else "may use"
        reason = f"{build} is a CPU build, beside a framework that {uses} the GPUs."
        return Result("degraded", reason)
    result = worst(judge_build(build, machine))
    if result.verdict in ("works", "unknown"):
        return worst([result, *run_time.framework_results(build, contents, machine)])
    advice = [result.fix]
    if build.origin == MODULE and build.package in contents.inspected:
        advice.append("If the module has changed, delete the .inspected.json beside the lock.")
    if any(gpu.startswith("gfx103") for gpu in result.no_code_for):
        advice.append("Setting HSA_OVERRIDE_GFX_VERSION to 10.3.0 makes this GPU run gfx1030 code.")
    edit = fixes.better_build(build, contents, machine)
    holds = fixes.older_builds(build, contents, machine)
    return replace(result, fix=joined(advice), edit=edit).blaming(*holds)


def _other_results(contents: EnvContents, machine: Machine) -> Iterator[Result]:
    for name, inspection in contents.inspected.items():
        if inspection.code and name not in contents.builds:
            for result in judge_code(name, inspection.code, machine):
                fix = "" if result.verdict == "works" else f"Use another build of {name}."
                yield replace(result, fix=result.fix or fix)
    for name, source in contents.sources.items():
        yield from judge_source(name, source, contents, machine)
    if machine.target.gpu_vendor == "nvidia":
        yield from run_time.compiler_results(contents, machine)
        for user, cuda in _cuda_users(contents):
            yield Result("works", f"{user} suits the driver and the GPU.")
            dropped = dropped_gpus(user, cuda, machine, fix="Use an older CUDA.")
            runtime = cuda_runtime(contents.packages)
            holds = [Hold(runtime.name, f"<{version_key(cuda)[0]}")] if runtime else []
            for result in (*driver_problems(user, cuda, machine), *dropped):
                yield result.blaming(*holds if not contents.builds else ())
    elif cupy := next((name for name in contents.packages if name.startswith("cupy-cuda")), None):
        reason = f"{cupy} is a CUDA build, but the GPUs are AMD's."
        yield Result(
            "degraded" if contents.builds else "fails", reason, "Use a ROCm build of CuPy."
        )


def _cuda_users(contents: EnvContents) -> Iterator[tuple[str, str]]:
    """CuPy; and without a known framework, the CUDA runtime itself or a wheel named for it."""
    if any(part.cuda for part in contents.binaries.parts):
        return  # the binaries tell which CUDA is in use
    if not contents.builds and (cuda := installed_cuda(contents.packages)):
        yield f"The env's CUDA {cuda} runtime", cuda
    for name, package in contents.packages.items():
        variant = package.build if package.origin == PIP and not contents.builds else ""
        if cuda := cuda_version(named_runtime(name if name.startswith("cupy-") else variant)):
            yield str(package), cuda


def _may_use_gpus(contents: EnvContents) -> bool:
    compiles = packaged("cuda", contents.packages) or contents.toolchain.loaded("cuda")
    return bool(
        contents.builds
        or any(source.gpu or compiles for source in contents.sources.values())
        or any(inspection.code for inspection in contents.inspected.values())
        or any(_cuda_users(contents))
        or any(part.gpu for part in contents.binaries.parts)
    )
