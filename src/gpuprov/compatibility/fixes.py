"""Finding a published build that suits every class."""

from collections.abc import Iterator, Sequence

from gpuprov.compatibility.builds import GPU_PACKAGES, MODULE, Build
from gpuprov.compatibility.contents import EnvContents
from gpuprov.compatibility.frameworks import judge_build
from gpuprov.compatibility.limits import release_for_torch, torch_of
from gpuprov.compatibility.nvidia import Machine
from gpuprov.compatibility.packages import PIP
from gpuprov.compatibility.verdicts import Hold, listed, worst
from gpuprov.hardware.toolkits import Runtime
from gpuprov.hardware.versions import older, series, version_key

_ADD_ONS = ("torchvision", "torchaudio", "xformers", "vllm")


def better_build(build: Build, contents: EnvContents, machine: Machine) -> str:
    """Pins for all the env's classes, or else for this arch, or else for this class."""
    here = _of_same_arch(machine, contents)
    instead = " from pip, in place of the module" if build.origin == MODULE else ""
    if pins := _pins_for(build, contents, machine.peers or [machine]):
        return f"Use {pins}{instead}."
    none = f"No known build of {build.package} suits all classes."
    if pins := _pins_for(build, contents, here):
        return f"{none} {own_file(contents, pins + instead)}"
    if len(here) > 1 and (pins := _pins_for(build, contents, [machine])):
        return f"{none} {own_file(contents, pins + instead, machine.name)}"
    return none


def own_file(contents: EnvContents, pins: str, class_name: str | None = None) -> str:
    """The edit that gives an arch its own env file, after making an arch of a class if named."""
    request = contents.request
    arch = request.arch
    if class_name:
        arch = class_name.replace("_", "-")
        arch += "-own" if arch in request.site.archs else ""
    file = request.env.file
    own, copy = file.with_stem(f"{file.stem}-{arch}"), file.name
    if file.suffix in (".lock", ".toml"):  # Its tool knows it only by its name.
        own, copy = file.parent / arch / file.name, "the project"
    setting = f"`arch: {{{arch}: {{file: {request.relative(own)}}}}}` under envs.{request.name}"
    split = f"`arch: {arch}` under compute.{class_name}, and " if class_name else ""
    made = own.relative_to(file.parent).parts[0]
    return f"Put {split}{setting}, where {made} is a copy of {copy} with {pins}."


def older_builds(build: Build, contents: EnvContents, machine: Machine) -> list[Hold]:
    """The constraints under which a solver would find a suitable build, the newest first."""
    names = (*GPU_PACKAGES.get(build.package, ()), "jaxlib", "jax")
    name = next((name for name in names if name in contents.packages), None)
    if not name or build.origin == MODULE:
        return []
    current = version_key(series(build.version or "999"))
    candidates = [
        other
        for other in _suitable(build, contents, _of_same_arch(machine, contents))
        if other.origin == build.origin and version_key(series(other.version)) <= current
    ]
    holds = []
    for other in sorted(candidates, key=lambda other: _distance(build, other, machine)):
        major, minor = version_key(other.version)[:2]
        if other.origin != PIP:
            holds.append(Hold(name, f"{major}.{minor}.* {_variant(other)}"))
        else:
            variant = "" if _is_default(other, machine) else _variant(other)
            holds.append(Hold(name, f"<{major}.{minor + 1}", variant))
    rows = machine.tables.published(name, machine.platform)
    is_listed = any(row.series == series(build.version) for row in rows)
    is_ours = build.runtime and build.runtime.vendor == machine.target.gpu_vendor
    beyond_tables = [contents.older_than(name)] if is_ours and holds and not is_listed else []
    return [*beyond_tables, *holds] or [Hold(name)]


def _of_same_arch(machine: Machine, contents: EnvContents) -> list[Machine]:
    classes = contents.request.site.archs[contents.request.arch]
    return [peer for peer in machine.peers if peer.name in classes] or [machine]


def _pins_for(build: Build, contents: EnvContents, machines: Sequence[Machine]) -> str | None:
    suitable = _suitable(build, contents, machines)
    for candidate in sorted(suitable, key=lambda other: _distance(build, other)):
        if (add_ons := _add_on_pins(candidate, build, contents)) is not None:
            return listed([_pin(candidate, contents, machines[0]), *add_ons], most=5)
    return None


def _add_on_pins(candidate: Build, build: Build, contents: EnvContents) -> list[str] | None:
    """The pins that must move with torch's, or None if one of them has no such release."""
    release = (candidate.version or "").partition("+")[0]
    pins = []
    for name in _ADD_ONS if build.package == "torch" else ():
        package = contents.packages.get(name) if name in contents.named else None
        if package and package.version and package.origin == PIP:
            own, _, local = package.version.partition("+")
            fitting = release_for_torch(name, release, own)
            if own in torch_of(name) and not fitting:
                return None
            if fitting and (local or fitting != own):
                pins.append(f"{name}=={fitting}")
    return pins


def _suitable(build: Build, contents: EnvContents, machines: Sequence[Machine]) -> Iterator[Build]:
    first, has_index = machines[0], contents.request.site.network.pytorch_url
    for candidate in _candidates(build, first):
        is_available = has_index or candidate.origin != PIP or _is_default(candidate, first)
        if is_available and all(_suits(candidate, machine) for machine in machines):
            yield candidate


def _is_default(build: Build, machine: Machine) -> bool:
    """Whether the pip index itself has it."""
    default = machine.tables.default_runtime(build.package, build.version, machine.platform)
    return build.package != "torch" or build.runtime == default


def _candidates(build: Build, machine: Machine) -> Iterator[Build]:
    def version(other: str) -> str:
        current = (build.version or "").partition("+")[0]
        exact = series(current) == other and current.count(".") > 1
        return current if exact else f"{other}.0"

    for row in machine.tables.published(build.package, machine.platform):
        if row.origin in (PIP, build.origin):
            yield Build(build.package, version(row.series), row.origin, row.runtime)
    if build.package == "jax":
        recent = [other for other in machine.tables.jax_gpus() if not older(other, "0.5")]
        yield from (Build("jax", version(other), PIP, Runtime("cuda", "12")) for other in recent)


def _distance(build: Build, other: Build, machine: Machine | None = None) -> tuple[object, ...]:
    """The same source first, then the same release, the next newer, the next older.

    Given a machine, its platform's default build comes before the others of a release.
    """
    mine = version_key(series(build.version or "999"))
    theirs = version_key(series(other.version))
    runtime = version_key(other.runtime.version) if other.runtime else ()
    away = theirs if theirs >= mine else tuple(-number for number in theirs)
    is_special = bool(machine and not _is_default(other, machine))
    newest_first = [-number for number in runtime]
    return other.origin != build.origin, theirs < mine, away, is_special, newest_first


def _suits(candidate: Build, machine: Machine) -> bool:
    # PyTorch's wheels moved to glibc 2.28 in the course of 2.6, one variant at a time.
    is_wheel = (candidate.package, candidate.origin) == ("torch", PIP)
    may_need_2_28 = is_wheel and not older(candidate.version, "2.6")
    too_new = may_need_2_28 and older(machine.target.glibc, "2.28")
    return not too_new and worst(judge_build(candidate, machine)).verdict == "works"


def _pin(build: Build, contents: EnvContents, machine: Machine) -> str:
    assert build.runtime
    version = build.version or ""
    if build.origin != PIP:
        name = next((n for n in GPU_PACKAGES[build.package] if n in contents.named), "pytorch")
        return f"{name.replace('-cpu', '')}={series(version)}={_variant(build)}"
    if build.package == "jax":
        return f"jax[cuda{build.runtime.version}]=={version}"
    if build.package == "tensorflow":
        name = "tensorflow[and-cuda]" if build.runtime.kind == "cuda" else "tensorflow-rocm"
        return f"{name}=={series(version)}.*"
    is_plain = not contents.request.site.network.pytorch_url and _is_default(build, machine)
    return f"torch=={version}" + ("" if is_plain else f"+{_variant(build)}")


def _variant(build: Build) -> str:
    """`cu126`, or for conda a pattern of build strings."""
    assert build.runtime
    release = build.runtime.version or ""
    digits = release.replace(".", "")
    if build.origin == PIP:
        return f"cu{digits}" if build.runtime.kind == "cuda" else f"rocm{release}"
    return f"*cuda{release}*" if build.origin == "pytorch" else f"cuda{digits}*"
