"""Source builds: nvcc against the GPU, the driver, GCC and PyTorch's own CUDA."""

from collections.abc import Iterator

from gpuprov.compatibility.arch_lists import ArchList
from gpuprov.compatibility.contents import EnvContents
from gpuprov.compatibility.nvidia import Machine, driver_problems
from gpuprov.compatibility.toolchains import Toolchain, packaged
from gpuprov.compatibility.verdicts import Result
from gpuprov.hardware.versions import same_major, series, version_key
from gpuprov.site.envs import Source


def judge_source(
    name: str, source: Source, contents: EnvContents, machine: Machine
) -> Iterator[Result]:
    toolchain = contents.toolchain.then(source.modules, source.variables)
    arch_list = ArchList.of(source, machine)
    uses_gpus = source.gpu or arch_list
    if machine.target.gpu_vendor == "amd":
        if arch_list:
            yield from arch_list.judge(name, None, machine)
        if uses_gpus:
            yield _hip_result(name, toolchain, machine)
        return
    # The env's own programs come before the modules' on PATH.
    in_env = packaged("cuda", contents.packages)
    cuda = series(in_env) if in_env else toolchain.loaded("cuda")
    cuda = cuda or machine.libraries.release_of("cuda")
    if arch_list:
        yield from arch_list.judge(name, series(cuda) if cuda else None, machine)
    if not cuda:
        if uses_gpus:
            fix = "Load a CUDA module by its version, or pin cuda-nvcc."
            yield Result("unknown", f"It is not known which nvcc builds {name}.", fix)
        return
    is_gpu_code = uses_gpus or source.modules or in_env or contents.builds
    for result in _cuda_results(name, cuda, toolchain, arch_list, contents, machine):
        if result.verdict == "fails" and not is_gpu_code:
            yield Result("unknown", f"If {name} holds CUDA code: {result.reason}", result.fix)
        else:
            yield result


def _cuda_results(
    name: str,
    cuda: str,
    toolchain: Toolchain,
    arch_list: ArchList | None,
    contents: EnvContents,
    machine: Machine,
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
    targets = arch_list.targets if arch_list else machine.gpus
    wanted = {target for target in targets if target.startswith("sm_")}
    if beyond := sorted(gpu for gpu in wanted if not toolkit.gpus.covers(gpu.rstrip("af"))):
        reason = f"The nvcc of CUDA {cuda} cannot build {name} for {', '.join(beyond)}."
        yield Result("fails", reason, _toolkit_for(wanted, machine))
    elif not arch_list:
        yield Result("works", f"CUDA {cuda} can build {name} for {', '.join(machine.gpus)}.")


def _hip_result(name: str, toolchain: Toolchain, machine: Machine) -> Result:
    rocm, gpus = toolchain.loaded("rocm"), ", ".join(machine.gpus)
    if rocm and set(machine.gpus) <= set(machine.tables.rocm_gpus(rocm)):
        return Result("works", f"ROCm {rocm} can build {name} for {gpus}.")
    fix = "Load a rocm module by its version, and see that tables.rocm lists it."
    return Result("unknown", f"It is not known whether ROCm can build {name} for {gpus}.", fix)


def _toolkit_for(wanted: set[str], machine: Machine) -> str:
    gpus, toolkits = wanted.union(*(peer.gpus for peer in machine.peers)), machine.tables.toolkits
    nvidia = [gpu.rstrip("af") for gpu in gpus if gpu.startswith("sm_")]
    fitting = [t.version for t in toolkits if all(map(t.gpus.covers, nvidia))]
    if not fitting:
        return "No CUDA release suits all classes: give each arch its own."
    return f"Use a CUDA from {fitting[0]} to {fitting[-1]}."
