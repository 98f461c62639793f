"""Making sure that a GPU class gets GPU builds. The solver would accept CPU builds too."""

from collections.abc import Sequence
from contextlib import suppress

from gpuprov.envs.lock import CondaPackage, PipPackage
from gpuprov.envs.solve_conda import CondaSolver, UnsolvableError
from gpuprov.envs.spec import conda_name, match_spec
from gpuprov.hardware.target import Target

_WAIVE = "and waive the check `compatibility`"
_FRAMEWORKS = ("pytorch", "tensorflow", "tensorflow-base", "jaxlib")


def solve_for_gpus(
    solver: CondaSolver, specs: Sequence[str], limits: Sequence[str], keep: Sequence[CondaPackage]
) -> tuple[CondaPackage, ...]:
    packages = solver.solve(specs, limits, keep)
    vendor = solver.target.gpu_vendor
    if vendor == "nvidia":
        for name in _with_cuda_builds(solver, specs, packages, keep):
            with suppress(UnsolvableError):  # then it runs on the CPUs, as it is meant to
                packages = solver.solve(specs, [*limits, f"{name} * *cuda*"], keep)
                limits = [*limits, f"{name} * *cuda*"]
    unwanted = [p for p in packages if p.name in _FRAMEWORKS and "cpu" in p.build]
    if not (vendor and unwanted) or any(_asks_for_cpu(spec) for spec in specs):
        return packages
    name = unwanted[0].name
    on_purpose = f'To have the CPU build on purpose, ask for "{name} * *cpu*", {_WAIVE}.'
    if vendor == "amd":
        raise UnsolvableError(
            f"conda has only a CPU build of {name} for AMD GPUs. Take its ROCm build from pip.",
            on_purpose,
        )
    try:
        return solver.solve(specs, [*limits, *(f"{p.name} * *cuda*" for p in unwanted)], keep)
    except UnsolvableError as error:
        raise UnsolvableError(
            f"only a CPU build of {name} fits. A CUDA build does not:", str(error), on_purpose
        ) from None


def refuse_cpu_wheels(
    target: Target, requirements: Sequence[str], packages: Sequence[PipPackage]
) -> None:
    for package in packages:
        pin = f"{package.name}=={package.version}"
        asked_for = any("+cpu" in requirement for requirement in requirements)
        if target.gpus and package.version.endswith("+cpu") and not asked_for:
            raise UnsolvableError(
                f"the pip index gave {pin}, a CPU build. Name an index of GPU builds, "
                f"or ask for {pin} to have it on purpose, {_WAIVE}."
            )


def _with_cuda_builds(
    solver: CondaSolver,
    specs: Sequence[str],
    packages: Sequence[CondaPackage],
    keep: Sequence[CondaPackage],
) -> list[str]:
    """Named packages, such as GROMACS, whose release has a CUDA build that was passed over."""
    open_choices = {conda_name(spec) for spec in specs if not match_spec(spec).build}
    chosen = {
        (package.name, package.version)
        for package in packages
        if package.name in open_choices - {*_FRAMEWORKS, "python"} and package not in keep
        if "cuda" not in package.build and package.subdir != "noarch"
    }
    builds = solver.builds_of([name for name, _ in chosen]) if chosen else ()
    return sorted({n for n, version, build in builds if (n, version) in chosen and "cuda" in build})


def _asks_for_cpu(spec: str) -> bool:
    name = conda_name(spec)
    return name == "cpuonly" or (name.startswith((*_FRAMEWORKS, "libtorch")) and "cpu" in spec)
