"""Making locks, and telling whether one still holds."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from gpuprov.envs.gpu_builds import refuse_cpu_wheels, solve_for_gpus
from gpuprov.envs.lock import CondaPackage, Lock, lock_path, read_lock, write_lock
from gpuprov.envs.pip_layer import PipLayer
from gpuprov.envs.pypi_names import pypi_name
from gpuprov.envs.request import EnvRequest
from gpuprov.envs.solve_conda import CondaSolver, UnsolvableError
from gpuprov.envs.spec import conda_name
from gpuprov.envs.targets import Observer, arch_target, still_suits, usable_cuda
from gpuprov.site import Site


def request_for(site: Site, name: str, arch: str, observer: Observer | None = None) -> EnvRequest:
    earlier = read_lock(lock_path(site, name, arch))
    target = arch_target(site, arch, observer, earlier.target if earlier else None)
    return EnvRequest(site, name, arch, target)


def valid_lock(request: EnvRequest) -> Lock | None:
    """The stored lock, unless the env has changed or the hardware has become too old for it."""
    lock = read_lock(lock_path(request.site, request.name, request.arch))
    holds = lock and lock.inputs == request.inputs and still_suits(lock.target, request.target)
    return lock if holds else None


def current_lock(site: Site, name: str, arch: str) -> Lock | None:
    """As `valid_lock`, from the declared hardware alone."""
    return (
        valid_lock(request_for(site, name, arch)) if lock_path(site, name, arch).exists() else None
    )


def settled_lock(request: EnvRequest) -> Lock:
    """The valid lock, or a new one. It lists today's GPUs, for when their nodes cannot be asked."""
    lock = valid_lock(request) or make_lock(request)
    if lock.target.gpus != request.target.gpus:
        lock = lock.model_copy(update={"target": replace(lock.target, gpus=request.target.gpus)})
        write_lock(lock_path(request.site, request.name, request.arch), lock)
    return lock


def make_lock(request: EnvRequest, update: Collection[str] = (), update_all: bool = False) -> Lock:
    """Solve and store. What is locked already stays as it is, unless it is to be updated."""
    path = lock_path(request.site, request.name, request.arch)
    earlier = None if update_all else read_lock(path)
    try:
        lock = _solve(request, earlier, update)
    except UnsolvableError as error:
        raise UnsolvableError(
            f"{request.label} cannot be solved for {_who(request)}:", str(error)
        ) from None
    write_lock(path, lock)
    return lock


def _solve(request: EnvRequest, earlier: Lock | None, update: Collection[str]) -> Lock:
    solver = CondaSolver(request.downloads, request.channels, request.target)
    specs = list(request.spec.conda)
    if "python" not in map(conda_name, specs):
        specs.append("python")
    if "pip" not in map(conda_name, specs):
        specs.append("pip")  # as conda does, so that `pip` is never another Python's
    keep = [package for package in (earlier.conda if earlier else ()) if package.name not in update]
    conda = solve_for_gpus(solver, specs, keep)
    _refuse_second_copies(request, solver)
    python = next(package.version for package in conda if package.name == "python")
    layer = PipLayer(request, python, earlier, update)
    wheels, sources = layer.pin(_python_packages(conda, solver))
    refuse_cpu_wheels(request.target, request.spec.pip, wheels)
    return Lock(
        inputs=request.inputs, target=request.target, conda=conda, pip=wheels, sources=sources
    )


def _python_packages(conda: Sequence[CondaPackage], solver: CondaSolver) -> dict[str, str]:
    """Conda's packages as pip will see them."""
    versions = {}
    for package in conda:
        if "python" in solver.depends[package.name] and not package.name.startswith("_"):
            try:
                versions[pypi_name(package.name)] = str(Version(package.version))
            except InvalidVersion:
                continue
    return versions


def _refuse_second_copies(request: EnvRequest, solver: CondaSolver) -> None:
    from_module = set(map(canonicalize_name, request.env.from_module))
    for name in solver.depends:
        if pypi_name(name) in from_module:
            users = [other for other, needs in solver.depends.items() if name in needs]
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
