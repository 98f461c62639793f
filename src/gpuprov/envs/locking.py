"""Making locks, and telling whether one still holds."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

from packaging.utils import canonicalize_name

from gpuprov.envs.foreign import locked_conda
from gpuprov.envs.from_conda import FromConda, pypi_name
from gpuprov.envs.gpu_builds import refuse_cpu_wheels, solve_for_gpus
from gpuprov.envs.lock import CondaPackage, Lock, lock_path, read_lock
from gpuprov.envs.pip_pinning import compiled_on, pin_pip_layer
from gpuprov.envs.project import Project
from gpuprov.envs.pythons import choose_python
from gpuprov.envs.request import NO_LIMITS, EnvRequest, Limits
from gpuprov.envs.solve_conda import CondaSolver, UnsolvableError
from gpuprov.envs.spec import conda_name
from gpuprov.envs.targets import Observer, arch_target, still_suits, usable_cuda
from gpuprov.site import Software

Depends = Mapping[str, Mapping[str, str]]


def request_for(
    site: Software, name: str, arch: str, observer: Observer | None = None
) -> EnvRequest:
    lock = read_lock(lock_path(site, name, arch))
    target = arch_target(site, arch, observer, lock.target if lock else None)
    return EnvRequest(site, name, arch, target)


def stale_cause(lock: Lock, request: EnvRequest) -> str | None:
    if lock.inputs != request.inputs:
        return "the env has changed"
    return None if still_suits(lock.target, request.target) else "it is for newer hardware"


def valid_lock(request: EnvRequest, path: Path | None = None) -> Lock | None:
    """The stored lock, unless it is stale."""
    lock = read_lock(path or request.lock_path)
    return None if not lock or stale_cause(lock, request) else lock


def staleness(site: Software, name: str, arch: str) -> str | None:
    """A message, if there is a lock and it is stale."""
    lock = read_lock(path := lock_path(site, name, arch))
    if not lock or name not in site.envs or arch not in site.archs:
        return None
    cause = stale_cause(lock, request_for(site, name, arch))
    return cause and f"{path} is stale: {cause}."


def solve(
    request: EnvRequest,
    earlier: Lock | None,
    update: Collection[str] = (),
    limits: Limits = NO_LIMITS,
) -> Lock:
    """What `earlier` pins stays as it is where it can, unless it is to be updated."""
    foreign = request.spec.foreign_lock
    try:
        if foreign and foreign.conda:
            conda = locked_conda(request, foreign.conda)
            _refuse_second_copies(request, {package.name: {} for package in conda})
            from_conda = FromConda.of_files(conda)
        else:
            conda, depends = _solve_conda(request, earlier, update, limits)
            _refuse_second_copies(request, depends)
            from_conda = FromConda.of(conda, depends, request.spec.names)
        python = next(package.version for package in conda if package.name == "python")
        wheels, sources = pin_pip_layer(request, python, from_conda, earlier, update, limits)
        if not foreign:  # Its verdict names the pin.
            refuse_cpu_wheels(request.target, request.spec.pip, wheels)
    except UnsolvableError as error:
        heading = f"{request.label} cannot be solved for {_who(request)}:"
        raise type(error)(heading, str(error)) from None
    return Lock(
        inputs=request.inputs, target=request.target, conda=conda, pip=wheels, sources=sources
    )


def _solve_conda(
    request: EnvRequest, earlier: Lock | None, update: Collection[str], limits: Limits
) -> tuple[tuple[CondaPackage, ...], Depends]:
    solver = CondaSolver(request.downloads, request.channels, request.target)
    project, specs = request.spec.project or Project(), list(request.spec.conda)
    if project.python is not None:
        offered = (version for _, version, _ in solver.builds_of(["python"]))
        trial = partial(compiled_on, request, earlier, update, limits)
        kept = None if "python" in update else earlier
        specs.append(choose_python(project.python, offered, trial, kept))
    named = set(map(conda_name, specs))
    # pip is added as conda does, so that `pip` is never another Python's.
    specs += [name for name in ("python", "pip") if name not in named]
    keep = [package for package in (earlier.conda if earlier else ()) if package.name not in update]
    conda = solve_for_gpus(solver, specs, [*project.conda_constraints, *limits.conda], keep)
    return conda, solver.depends


def _refuse_second_copies(request: EnvRequest, depends: Depends) -> None:
    from_module = set(map(canonicalize_name, request.env.from_module))
    for name in depends:
        if pypi_name(name) in from_module:
            users = [other for other, needs in depends.items() if name in needs]
            raise UnsolvableError(
                f"{pypi_name(name)} comes from a module, but conda would install its own for "
                f"{', '.join(users) or 'the env file'}. Move pure-Python packages to the pip list, "
                "and take compiled ones from the module too."
            )


def _who(request: EnvRequest) -> str:
    target, classes = request.target, request.site.archs[request.arch]
    cuda = usable_cuda(target)
    limits = [target.cpu, f"glibc {target.glibc}", cuda and f"driver {target.driver}, CUDA {cuda}"]
    noun = "classes" if len(classes) > 1 else "class"
    return f"{noun} {', '.join(classes)} ({', '.join(filter(None, limits))})"
