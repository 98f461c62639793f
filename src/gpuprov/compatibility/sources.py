"""Source builds: nvcc against the GPU, the driver, GCC and PyTorch's own CUDA."""

import re
from collections.abc import Iterator
from dataclasses import replace

from gpuprov.compatibility.contents import EnvContents
from gpuprov.compatibility.frameworks import judge_code
from gpuprov.compatibility.nvidia import Machine, driver_problems
from gpuprov.compatibility.toolchains import Toolchain, packaged
from gpuprov.compatibility.verdicts import Result
from gpuprov.hardware.versions import same_major, series, version_key
from gpuprov.node.binaries.code import GpuCode
from gpuprov.site.envs import Source


def judge_source(
    name: str, source: Source, contents: EnvContents, machine: Machine
) -> Iterator[Result]:
    toolchain = contents.toolchain.then(source.modules, source.variables)
    if machine.target.gpu_vendor == "amd":
        yield from _hip_results(name, source, toolchain, machine)
        return
    # The env's own programs come before the modules' on PATH.
    in_env = packaged("cuda", contents.packages)
    cuda = series(in_env) if in_env else toolchain.loaded("cuda")
    cuda = cuda or machine.libraries.release_of("cuda")
    if not cuda:
        if source.gpu:
            fix = "Load a CUDA module by its version, or pin cuda-nvcc."
            yield Result("unknown", f"It is not known which nvcc builds {name}.", fix)
        return
    is_gpu_code = source.gpu or source.modules or in_env or contents.builds
    for result in _cuda_results(name, cuda, toolchain, contents, machine):
        if result.verdict == "fails" and not is_gpu_code:
            yield Result("unknown", f"If {name} holds CUDA code: {result.reason}", result.fix)
        else:
            yield result


def _cuda_results(
    name: str, cuda: str, toolchain: Toolchain, contents: EnvContents, machine: Machine
) -> Iterator[Result]:
    yield from driver_problems(f"{name}, built with CUDA {cuda},", cuda, machine)
    if (own := contents.cuda_of("torch")) and not same_major(own, cuda):
        torch = contents.builds["torch"]
        reason = f"{name} would be built with CUDA {cuda}, which {torch} refuses."
        yield Result("fails", reason, f"Build it with CUDA {own}.")
    if not (toolkit := machine.tables.find_toolkit(cuda)):
        yield Result("unknown", f"The tables lack CUDA {cuda}.", "Add it under tables.toolkits.")
        return
    gcc = packaged("gcc", contents.packages) or toolchain.loaded("gcc")
    forced = any("allow-unsupported-compiler" in value for value in toolchain.variables.values())
    if gcc and version_key(gcc)[0] > toolkit.gcc and not forced:
        reason = f"The nvcc of CUDA {cuda} refuses GCC {gcc}, so {name} cannot be built."
        yield Result("fails", reason, f"Use GCC {toolkit.gcc} or older.")
    arch_list = toolchain.variables.get("TORCH_CUDA_ARCH_LIST", "")
    if re.search(r"[A-Za-z]{2}", arch_list.replace("+PTX", "")):
        reason = f"It is not known which GPUs the TORCH_CUDA_ARCH_LIST of {name} stands for."
        yield Result("unknown", reason, "Remove it, or give numbers, as in 7.5;8.0.")
        return
    if targets := _listed_targets(arch_list):
        fix = "Remove TORCH_CUDA_ARCH_LIST: by default a build targets every GPU of its arch."
        for result in judge_code(name, {name: GpuCode.of(targets, series(cuda))}, machine):
            yield result if result.verdict == "works" else replace(result, fix=fix)
        wanted = {target for target in targets if target.startswith("sm_")}
    else:
        wanted = set(machine.gpus)
    if beyond := sorted(gpu for gpu in wanted if not toolkit.gpus.covers(gpu.rstrip("af"))):
        reason = f"The nvcc of CUDA {cuda} cannot build {name} for {', '.join(beyond)}."
        yield Result("fails", reason, _toolkit_for(wanted, machine))
    elif not targets:
        yield Result("works", f"CUDA {cuda} can build {name} for {', '.join(machine.gpus)}.")


def _hip_results(
    name: str, source: Source, toolchain: Toolchain, machine: Machine
) -> Iterator[Result]:
    if not source.gpu:
        return
    rocm, gpus = toolchain.loaded("rocm"), ", ".join(machine.gpus)
    if rocm and set(machine.gpus) <= set(machine.tables.rocm_gpus(rocm)):
        yield Result("works", f"ROCm {rocm} can build {name} for {gpus}.")
    else:
        fix = "Load a rocm module by its version, and see that tables.rocm lists it."
        yield Result("unknown", f"It is not known whether ROCm can build {name} for {gpus}.", fix)


def _listed_targets(arch_list: str) -> list[str]:
    """From `7.0;8.0+PTX`."""
    targets = []
    for major, minor, ptx in re.findall(r"(\d+)\.(\d[af]?)(\+PTX)?", arch_list):
        targets += [f"sm_{major}{minor}", *([f"compute_{major}{minor}"] if ptx else [])]
    return targets


def _toolkit_for(wanted: set[str], machine: Machine) -> str:
    gpus, toolkits = wanted.union(*(peer.gpus for peer in machine.peers)), machine.tables.toolkits
    nvidia = [gpu.rstrip("af") for gpu in gpus if gpu.startswith("sm_")]
    fitting = [t.version for t in toolkits if all(map(t.gpus.covers, nvidia))]
    if not fitting:
        return "No CUDA release suits all classes: give each arch its own."
    return f"Use a CUDA from {fitting[0]} to {fitting[-1]}."
