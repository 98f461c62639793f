"""Packages that compile at run time, or that dlopen CUDA libraries by computed names."""

import re
from collections.abc import Iterator

from gpuprov.compatibility.builds import Build, named_runtime
from gpuprov.compatibility.contents import EnvContents
from gpuprov.compatibility.node_libraries import Provider
from gpuprov.compatibility.nvidia import Machine, dropped_gpus
from gpuprov.compatibility.packages import PIP, Package
from gpuprov.compatibility.toolchains import packaged
from gpuprov.compatibility.verdicts import Hold, Result, Verdict
from gpuprov.hardware import libraries
from gpuprov.hardware.libraries import is_of_release
from gpuprov.hardware.tables import table
from gpuprov.hardware.toolkits import cuda_version
from gpuprov.hardware.versions import older, same_major, series, since, version_key
from gpuprov.node.binaries.inspection import newest


def compiler_results(contents: EnvContents, machine: Machine) -> Iterator[Result]:
    for name, package in contents.packages.items():
        if output := _nvrtc_output(package, contents):
            yield from _nvrtc_results(package, output, contents, machine)
        if name in table("packages")["nvcc_users"]:
            yield from _nvcc_results(package, contents, machine)


def opened_libraries(contents: EnvContents) -> Iterator[str]:
    """The sonames that these rules ask a node for."""
    for build in contents.builds.values():
        yield from _framework_libraries(build, contents)
    for package in contents.packages.values():
        if _nvrtc_output(package, contents) and (cuda := _cuda_in_name(package)):
            yield libraries.toolkit_soname("libnvrtc", cuda)


def framework_results(build: Build, contents: EnvContents, machine: Machine) -> Iterator[Result]:
    """The wheels of TensorFlow and JAX leave the vendor's libraries to the env or the node."""
    runtime = build.runtime
    if build.origin != PIP or build.package == "torch" or not runtime or not runtime.version:
        return
    if runtime.kind == "rocm" and build.package == "tensorflow":
        yield from _rocm_results(build, runtime.version, contents)
    major = version_key(runtime.version)[0]
    extra = "and-cuda" if build.package == "tensorflow" else f"cuda{major}"
    asked = not contents.lock and any(extra in p.build.split() for p in contents.packages.values())
    edit = f"Use {build.package}[{extra}]."
    for soname in _framework_libraries(build, contents):
        held = _in_env(soname, contents)
        package = next((each for each in held if is_of_release(soname, each.version)), None)
        if provider := package or machine.libraries.anywhere(soname):
            if soname.startswith("libcudnn"):
                yield from _old_cudnn(build, provider, contents)
            continue
        tool = "cuda" if soname.startswith("libcudart") else "cudnn"
        if other := held[0].version if held else machine.libraries.release_of(tool):
            reason = f"{build} needs {soname}, and cannot load the libraries of release {other}."
            wanted = version_key(libraries.version_in(soname))[0]
            holds = [Hold(each.name, f"<{wanted + 1}") for each in held]
            pins = [f"Use {each.name}=={wanted}.*." for each in held if each.name in contents.named]
            yield Result("fails", reason, edit=" ".join(pins) or edit).blaming(*holds)
        elif not asked:
            is_sure = contents.lock and machine.libraries.is_surely_absent(soname)
            reason = f"Neither a package nor a module gives {build} its libraries."
            result = Result("fails" if is_sure else "unknown", reason, edit=edit)
            yield result.blaming(Hold(build.package))


def _old_cudnn(build: Build, cudnn: Package | Provider, contents: EnvContents) -> Iterator[Result]:
    """XLA refuses a cuDNN whose minor release is older than the one that it was built with."""
    floors = contents.binaries.oldest_cudnn
    floor = newest(v for name, v in floors.items() if name.startswith(build.package))
    if older(cudnn.version, floor):
        reason = f"{build} was built for cuDNN {floor}, and refuses release {cudnn.version}."
        if isinstance(cudnn, Package):
            holds = Hold(cudnn.name, f">={floor}"), contents.older_than(build.package)
            yield Result("fails", reason).blaming(*holds)
        else:
            yield Result("fails", reason, f"Load a module of cuDNN {floor} or newer.")


def _framework_libraries(build: Build, contents: EnvContents) -> Iterator[str]:
    releases, runtime = table("packages")["cudnn"].get(build.package), build.runtime
    if not releases or build.origin != PIP or not runtime or runtime.kind != "cuda":
        return
    if runtime.version:
        yield libraries.toolkit_soname("libcudart", runtime.version)
    jaxlib = contents.packages.get("jaxlib") if build.package == "jax" else None
    named = jaxlib and re.search(r"cudnn(\d)", jaxlib.version or "")
    if cudnn := named[1] if named else since(releases, build.version or ""):
        yield f"libcudnn.so.{cudnn}"


def _in_env(soname: str, contents: EnvContents) -> list[Package]:
    library = libraries.stem(soname)
    return [
        package
        for name, package in contents.packages.items()
        if package.version
        if libraries.library_in(name) == library
        or (name == "cudatoolkit" and libraries.is_toolkit_library(soname))
    ]


def _rocm_results(build: Build, needed: str, contents: EnvContents) -> Iterator[Result]:
    offered, fix = contents.toolchain.loaded("rocm"), f"Load rocm/{needed}."
    if not offered:
        yield Result("unknown", f"Neither a package nor a module gives {build} its libraries.", fix)
    elif not same_major(offered, needed):
        yield Result("fails", f"{build} cannot load the libraries of release {offered}.", fix)


def _nvrtc_output(package: Package, contents: EnvContents) -> str | None:
    """`ptx` or `cubin`, for a CUDA build of a package that uses NVRTC."""
    output: str | None = table("packages")["nvrtc_users"].get(package.name.partition("-")[0])
    if package.origin == PIP:
        return output if _cuda_in_name(package) else None
    return output if "-" not in package.name and _in_env("libnvrtc.so", contents) else None


def _cuda_in_name(package: Package) -> str | None:
    return cuda_version(named_runtime(f"{package.name} {package.build}".replace("cuda-", "cuda")))


def _nvrtc_results(
    user: Package, output: str, contents: EnvContents, machine: Machine
) -> Iterator[Result]:
    cuda = _cuda_in_name(user) if user.origin == PIP else None
    soname = libraries.toolkit_soname("libnvrtc", cuda) if cuda else "libnvrtc.so"
    held = [p for p in _in_env(soname, contents) if not cuda or is_of_release(soname, p.version)]
    offer = machine.libraries.anywhere(soname)
    release = held[0].version if held else offer.version if offer else None
    if not held and not offer and contents.lock and cuda:
        verdict: Verdict = "fails" if machine.libraries.is_surely_absent(soname) else "unknown"
        reason = f"{user} compiles its kernels with {soname}, which nothing provides."
        fix = f"Load a CUDA {cuda} module in the env's profile."
        result = Result(verdict, reason, fix)
        result = result if user.name in contents.named else result.downgraded()
        yield result.blaming(Hold(user.name))
    if not release:
        return
    provider, driver_cuda = held[0].name if held else None, machine.target.cuda
    for result in dropped_gpus(f"The NVRTC that {user} uses", series(release), machine):
        yield result.blaming(Hold(provider or user.name, f"<{version_key(release)[0]}"))
    if output == "ptx" and driver_cuda and not machine.compat and older(driver_cuda, release):
        reason = (
            f"{user} compiles its kernels with NVRTC {series(release)}, whose PTX is too new for "
            f"driver {machine.target.driver} (CUDA {driver_cuda})."
        )
        major, minor = version_key(driver_cuda)[:2]
        hold = Hold(provider or "", f"<{major}.{minor + 1}")
        edit = f"Use {hold.package}{hold.specifier}." if provider else ""
        fix = "" if provider else f"Load a module of CUDA {driver_cuda} or older."
        yield Result("fails", reason, fix, edit).blaming(*([hold] if provider else []))


def _nvcc_results(user: Package, contents: EnvContents, machine: Machine) -> Iterator[Result]:
    row = table("packages")["nvcc_users"][user.name]
    nvcc = packaged("cuda", contents.packages) or machine.libraries.release_of("cuda")
    own = contents.cuda_of("torch")
    fix = f"Load a CUDA {own} module in the env's profile." if own else "Load a CUDA module."
    compiles = f"{user} compiles as it runs"
    if not nvcc:
        yield Result("unknown", f"{compiles}, but no known package or module provides nvcc.", fix)
    elif own and series(nvcc) != own and row["waived_by"] not in contents.toolchain.variables:
        limit = since(row["mixes_up_to"], user.version or "999")
        if not same_major(nvcc, own) or older(limit, nvcc) or older(limit, own):
            reason = f"{compiles}, and refuses nvcc {nvcc} beside torch's CUDA {own}."
            yield Result("fails", reason, fix)
