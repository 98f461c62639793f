"""Finding a published build that suits every class."""

from collections.abc import Iterator, Sequence

from gpuprov.checks.compatibility.builds import MODULE, Build
from gpuprov.checks.compatibility.frameworks import judge_build
from gpuprov.checks.compatibility.nvidia import Machine
from gpuprov.checks.compatibility.packages import PIP
from gpuprov.checks.compatibility.verdicts import worst
from gpuprov.hardware.frameworks import jax_gpus, published
from gpuprov.hardware.toolkits import Runtime
from gpuprov.hardware.versions import older, series, version_key


def better_build(build: Build, here: Sequence[Machine], everywhere: Sequence[Machine]) -> str:
    """Advice. `here` are the classes of one architecture, which must share a build."""
    instead = " from pip, in place of the module" if build.origin == MODULE else ""
    if pin := _pin_for(build, everywhere):
        return f"Use {pin}{instead}."
    none = f"No known build of {build.package} suits all classes."
    if pin := _pin_for(build, here):
        return f"{none} Give this arch an env file of its own, with {pin}{instead}."
    return none


def _pin_for(build: Build, machines: Sequence[Machine]) -> str | None:
    candidates = _candidates(build, machines[0].target.platform or "linux-64")
    for candidate in sorted(candidates, key=lambda other: _distance(build, other)):
        if all(_suits(candidate, machine) for machine in machines):
            return _pin(candidate)
    return None


def _candidates(build: Build, platform: str) -> Iterator[Build]:
    def version(other: str) -> str:
        current = (build.version or "").partition("+")[0]
        exact = series(current) == other and current.count(".") > 1
        return current if exact else f"{other}.0"

    for row in published(build.package, platform):
        if row.origin in (PIP, build.origin):
            yield Build(build.package, version(row.series), row.origin, row.runtime)
    if build.package == "jax":
        recent = [other for other in jax_gpus() if not older(other, "0.5")]
        yield from (Build("jax", version(other), PIP, Runtime("cuda", "12")) for other in recent)


def _distance(build: Build, other: Build) -> tuple[object, ...]:
    """The same source first, then the same release, the next newer, the next older."""
    mine = version_key(series(build.version or "999"))
    theirs = version_key(series(other.version or ""))
    runtime = version_key(other.runtime.version or "") if other.runtime else ()
    away = theirs if theirs >= mine else tuple(-number for number in theirs)
    return other.origin != build.origin, theirs < mine, away, [-number for number in runtime]


def _suits(candidate: Build, machine: Machine) -> bool:
    # PyTorch's wheels moved to glibc 2.28 in the course of 2.6, one variant at a time.
    is_wheel = (candidate.package, candidate.origin) == ("torch", PIP)
    may_need_2_28 = is_wheel and not older(candidate.version or "", "2.6")
    too_new = may_need_2_28 and older(machine.target.glibc or "2.28", "2.28")
    return not too_new and worst(judge_build(candidate, machine)).verdict == "works"


def _pin(build: Build) -> str:
    assert build.runtime
    version, release = build.version, build.runtime.version or ""
    digits = release.replace(".", "")
    if build.package == "jax":
        return f"jax[cuda{release}]=={version}"
    if build.package == "tensorflow":
        name = "tensorflow[and-cuda]" if build.runtime.kind == "cuda" else "tensorflow-rocm"
        return f"{name}=={series(version or '')}.*"
    if build.origin == PIP:
        return f"torch=={version}+" + (
            f"cu{digits}" if build.runtime.kind == "cuda" else f"rocm{release}"
        )
    variant = f"*cuda{release}*" if build.origin == "pytorch" else f"cuda{digits}*"
    return f"pytorch={series(version or '')}={variant}"
