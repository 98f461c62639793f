"""Making sure that a GPU class gets GPU builds. A solver is as content with CPU ones."""

from collections.abc import Sequence

from gpuprov.envs.lock import CondaPackage, PipPackage
from gpuprov.envs.solve_conda import CondaSolver, UnsolvableError
from gpuprov.envs.spec import conda_name
from gpuprov.hardware.target import Target

_WAIVE = "and waive the check `compatibility`"
_FRAMEWORKS = ("pytorch", "tensorflow", "tensorflow-base", "jaxlib")


def solve_for_gpus(
    solver: CondaSolver, specs: Sequence[str], keep: Sequence[CondaPackage]
) -> tuple[CondaPackage, ...]:
    packages = solver.solve(specs, keep=keep)
    vendor = solver.target.gpu_vendor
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
        return solver.solve(specs, [f"{p.name} * *cuda*" for p in unwanted], keep)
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


def _asks_for_cpu(spec: str) -> bool:
    name = conda_name(spec)
    return name == "cpuonly" or (name.startswith((*_FRAMEWORKS, "libtorch")) and "cpu" in spec)
