"""Whether the loader can load one part of a package on a node."""

from collections.abc import Iterator

from gpuprov.compatibility.contents import EnvContents
from gpuprov.compatibility.nvidia import Machine
from gpuprov.compatibility.packages import PIP, satisfies
from gpuprov.compatibility.system import cpu_problem, glibc_problem
from gpuprov.compatibility.verdicts import Hold, Result, listed
from gpuprov.hardware import libraries
from gpuprov.hardware.tables import table
from gpuprov.hardware.versions import older, same_release, series, version_key
from gpuprov.linking.evidence import Part

_DECLARE = "If the nodes have it, list it under the class's `libraries`."


def missing_libraries(part: Part, contents: EnvContents, machine: Machine) -> list[str]:
    def is_there(name: str) -> bool:
        in_env = any(machine.libraries.has_env_folder(each) for each in _folders([name], contents))
        return bool(in_env or machine.libraries.anywhere(name))

    # CUDA's libraries are opened by name only once a GPU is to be used.
    wanted = [*((name,) for name in part.outside), *(part.opens if machine.gpus else ())]
    return [_newest_soname(names) for names in wanted if not any(map(is_there, names))]


def library_results(
    who: str, part: Part, missing: list[str], contents: EnvContents, machine: Machine
) -> Iterator[Result]:
    unreachable = [name for name in missing if contents.provider_of(name)]
    absent = [name for name in missing if name not in unreachable]
    if contents.request.env.from_module and any(map(libraries.is_torch_library, absent)):
        reason = f"{who} links to the module's torch, which cannot be examined before the build."
        yield Result("unknown", reason, "The build tries it with the real loader.")
        return
    if doubtful := [name for name in absent if not machine.libraries.is_surely_absent(name)]:
        reason = f"{who} needs {listed(doubtful)}, which is not in the env."
        yield Result("unknown", reason, f"A deploy looks for it on the nodes. {_DECLARE}")
    if absent := [name for name in absent if name not in doubtful]:
        result = _absent(who, part, absent, contents)
        # Such as a GUI toolkit that came with something else, on a node with no display.
        yield result if part.gpu or part.package in contents.named else result.downgraded()
    if unreachable:
        reason = f"{who} cannot find {listed(unreachable)}, which is on none of its run paths."
        fix = _library_path_fix(unreachable, contents)
        # Whether torch has opened it by then depends on what the program did first.
        may_be_open = "torch" in contents.packages and not set(unreachable) & set(part.outside)
        yield Result("degraded" if may_be_open else "fails", reason, fix)


def symbol_results(who: str, part: Part, contents: EnvContents) -> Iterator[Result]:
    for lack in part.undefined[:1]:
        needs = f"{lack.count} symbols, such as {lack.example}," if lack.count > 1 else lack.example
        reason = f"{who} needs {needs} which {contents.packages[lack.package]} lacks."
        holds = map(contents.older_than, dict.fromkeys([part.package, lack.package]))
        yield Result("fails", reason).blaming(*holds)


def system_results(
    who: str, part: Part, contents: EnvContents, machine: Machine
) -> Iterator[Result]:
    target, downgrade = machine.target, contents.older_than(part.package)
    if reason := glibc_problem(who, part.glibc, target):
        yield Result("fails", reason).blaming(downgrade)
    elif part.libstdcxx and (lack := _libstdcxx_problem(part.libstdcxx, machine)):
        reason = f"{who} needs GLIBCXX_3.4.{part.libstdcxx}, {lack}."
        fix = "Add libstdcxx-ng to the env file's conda packages, or load a newer GCC module."
        is_sure = machine.libraries.anywhere(libraries.LIBSTDCXX) or machine.libraries.knows_modules
        yield Result("fails" if is_sure else "unknown", reason, fix).blaming(downgrade)
    if reason := cpu_problem(who, part.cpu, target):
        yield Result("fails", reason).blaming(downgrade)
    if part.numpy_1_only and satisfies(contents.packages.get("numpy"), ">=2"):
        reason = f"{contents.packages[part.package]} was built for NumPy 1 and cannot use NumPy 2."
        yield Result("fails", reason, edit="Use numpy<2.").blaming(Hold("numpy", "<2"))


def shadow_results(
    who: str, part: Part, contents: EnvContents, machine: Machine
) -> Iterator[Result]:
    preloads = table("packages")["preloads"].get(part.package)
    is_safe = preloads and satisfies(contents.packages[part.package], preloads["versions"])
    for name, exposed in part.exposed.items():
        provider, own = machine.libraries.on_library_path(name), contents.packages[exposed.package]
        if not provider or not provider.version or not own.version:
            continue
        if is_safe and libraries.stem(name) in preloads["libraries"]:
            continue
        hides = f"{name} of {provider.by} hides that of {own}"
        fix = "Take that module out of the env's profile."
        # cuDNN's sub-libraries work only with the libcudnn of their own release.
        release = ".".join(own.version.split(".")[:3])
        mixes = libraries.stem(name) == "libcudnn" and not same_release(provider.version, release)
        if older(provider.version, exposed.needs):
            reason = f"{hides}, and lacks the symbols of release {exposed.needs} that {who} needs."
            yield Result("fails", reason, fix)
        elif mixes or older(series(provider.version), series(own.version)):
            yield Result("degraded", f"{hides}, so {who} gets release {provider.version}.", fix)


def _folders(sonames: list[str], contents: EnvContents) -> list[str]:
    return [v.folder for v in contents.binaries.vendors if {*sonames} & {*v.sonames}]


def _library_path_fix(sonames: list[str], contents: EnvContents) -> str:
    path = ":".join(dict.fromkeys(f"${{CONDA_PREFIX}}/{f}" for f in _folders(sonames, contents)))
    return f'Add `variables: {{LD_LIBRARY_PATH: "{path}"}}` to the env file.'


def _newest_soname(names: tuple[str, ...]) -> str:
    """Of the several names by which one library may be opened."""
    return max(names, key=lambda name: (version_key(libraries.version_in(name))[:1], -len(name)))


def _absent(who: str, part: Part, names: list[str], contents: EnvContents) -> Result:
    others = {name: other for name in names if (other := contents.other_release_of(name))}
    reason = f"{who} needs {listed(names)}, which nothing provides"
    if others:
        name, other = next(iter(others.items()))
        result = Result("fails", f"{reason}: the env has {other}.")
        if older(libraries.version_in(other), libraries.version_in(name)):
            return result.blaming(contents.older_than(part.package))
        providers = [contents.provider_of(other) or "", "torch"]
        holds = [contents.older_than(each) for each in providers if each in contents.packages]
        return result.blaming(*reversed(holds), Hold(part.package))
    if not any(map(libraries.is_cuda_library, names)):
        return Result("fails", f"{reason}.", _DECLARE).blaming(Hold(part.package))
    cuda = f"CUDA {part.cuda}" if part.cuda else "CUDA"
    module = cuda if any(map(libraries.is_toolkit_library, names)) else "cuDNN or NCCL"
    fix = f"A {module} module in the env's profile would provide it. {_DECLARE}"
    is_wheel = contents.packages[part.package].origin == PIP
    holds = [Hold(part.package)] if is_wheel and part.package in contents.binaries.extras else []
    return Result("fails", f"{reason}.", fix).blaming(*holds)


def _libstdcxx_problem(needed: int, machine: Machine) -> str | None:
    provider, glibc = machine.libraries.anywhere(libraries.LIBSTDCXX), machine.target.glibc
    if provider:
        has = version_key(provider.version)[2:]
        return f"but {provider.by} has 3.4.{has[0]}" if has and has[0] < needed else None
    if glibc and (usual := libraries.usual_libstdcxx(glibc)) < needed:
        return f"but systems with glibc {glibc} have 3.4.{usual}"
    return None
