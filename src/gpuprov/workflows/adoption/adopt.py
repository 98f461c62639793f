"""From what is installed to an env file, and a lock for each architecture."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from gpuprov.envs.channels import split_url
from gpuprov.envs.foreign import locked_conda
from gpuprov.envs.from_conda import FromConda
from gpuprov.envs.lock import CondaPackage, Lock, lock_path, write_lock
from gpuprov.envs.locking import request_for, solve
from gpuprov.envs.pip_files import PipFiles, try_indexes, variant_in
from gpuprov.envs.pip_layer import PipLayer
from gpuprov.envs.project import CondaFile, Entry
from gpuprov.envs.projects.pylock import worth_naming
from gpuprov.envs.request import NO_LIMITS, EnvRequest
from gpuprov.envs.solve_conda import CondaSolver, UnsolvableError
from gpuprov.envs.solve_pip import IndexUnreachableError
from gpuprov.envs.spec import EnvSpec
from gpuprov.envs.targets import Observer
from gpuprov.errors import InputError
from gpuprov.hardware.versions import series
from gpuprov.node.atomic import write_atomically
from gpuprov.site import Site
from gpuprov.site.envs import Env
from gpuprov.workflows.adoption.installed import Distribution, Installed


@dataclass
class Adoption:
    env: Env
    locks: dict[Path, Lock] = field(default_factory=dict)
    differences: list[str] = field(default_factory=list)
    """How the new env will differ from the original."""


def new_env(site: Site, name: str) -> Env:
    """Raises InputError if anything would be overwritten."""
    if name in site.envs:
        raise InputError(
            f'{site.place("envs", name)}: there is an env "{name}". Choose a new name.'
        )
    file = site.path.with_name(f"{name}.yml")
    for path in (file, *(lock_path(site, name, arch) for arch in site.archs)):
        if path.exists():
            raise InputError(f"{path} exists. Move it away, or choose another name.")
    return Env(file=file)


def adopt(
    site: Site, name: str, installed: Installed, observer: Observer, log: Callable[[str], None]
) -> Adoption:
    """Nothing is written until every lock is made."""
    env = new_env(site, name)
    site = site.model_copy(update={"envs": {name: env}})
    files = [_named(file, site.network.conda_mirror) for file in installed.conda_files]
    urls = [parts for file in files if (parts := split_url(file.url))]
    channels = tuple(dict.fromkeys(parts["channel"] for parts in urls))
    requests = [
        replace(request, edited=EnvSpec(channels))
        for request in (request_for(site, name, arch, observer) for arch in site.archs)
        if {parts["subdir"] for parts in urls} <= {"noarch", request.target.platform}
    ]
    if not requests:
        raise InputError("its conda packages are for a platform that no class of the site has")
    only = [request.arch for request in requests] if len(requests) < len(site.archs) else []
    adoption = Adoption(env.model_copy(update={"links": installed.editable, "only": only}))
    if installed.sees_system:
        adoption.differences.append("The packages that it takes from its base Python are left out.")
    locks = []
    for request in requests:
        log(f"{request.label}: finding {len(files) + len(installed.pip)} packages")
        locks.append(_lock(request, installed, files, adoption.differences))
    write_atomically(env.file, _env_file(installed, channels, locks))
    for request, lock in zip(requests, locks, strict=True):
        inputs = replace(request, edited=None).inputs
        adoption.locks[request.lock_path] = lock.model_copy(update={"inputs": inputs})
        write_lock(request.lock_path, adoption.locks[request.lock_path])
    return replace(adoption, differences=list(dict.fromkeys(adoption.differences)))


def _named(file: CondaFile, mirror: str | None) -> CondaFile:
    """A lock names channels, never the mirror that served them."""
    if not split_url(file.url):
        raise InputError(f"it holds {file.url}, which is from no channel")
    return replace(file, url=file.url.removeprefix(f"{mirror.rstrip('/')}/")) if mirror else file


def _lock(
    request: EnvRequest, installed: Installed, files: Sequence[CondaFile], differences: list[str]
) -> Lock:
    conda = locked_conda(request, files) if files else _python_of_venv(request, installed.python)
    python = next(package.version for package in conda if package.name == "python")
    if not f"{python}.".startswith(f"{installed.python}."):
        differences.append(f"Python is {python}, since the channels lack {installed.python}.")
    entries = []
    for package in installed.pip:
        try:
            entries.append(_find(request, python, package))
        except IndexUnreachableError:
            raise
        except UnsolvableError as error:
            differences.append(f"{package.name} {package.version} is left out: {error}.")
    layer = PipLayer(PipFiles(request, python), None, (), NO_LIMITS)
    wheels, sources = layer.pin(FromConda.of_files(conda), entries)
    return Lock(inputs="", target=request.target, conda=conda, pip=wheels, sources=sources)


def _python_of_venv(request: EnvRequest, version: str) -> tuple[CondaPackage, ...]:
    solver = CondaSolver(request.downloads, request.channels, request.target)
    is_offered = any(each == version for _, each, _ in solver.builds_of(["python"]))
    spec = EnvSpec(conda=(f"python={version if is_offered else series(version)}",))
    return solve(replace(request, edited=spec), None).conda


def _find(request: EnvRequest, python: str, package: Distribution) -> Entry:
    if (url := package.origin.get("url", "")).startswith("file:") and not _commit(package):
        raise UnsolvableError(f"it was installed from {url}. Add it to the env's `sources`")

    def look_up(*index: str) -> list[Entry]:
        return PipFiles(request, python, index).solver.solve([_pin(package)], flags=["--no-deps"])

    try:
        return try_indexes(request, [None, variant_in([package.version])], look_up)[0]
    except IndexUnreachableError:
        raise
    except UnsolvableError:
        raise UnsolvableError(f"{url or 'the pip index'} lacks it for {request.arch}") from None


def _commit(package: Distribution) -> str:
    return str(package.origin.get("vcs_info", {}).get("commit_id", ""))


def _pin(package: Distribution) -> str:
    if not (url := package.origin.get("url")):
        return f"{package.name}=={package.version}"
    url = f"git+{url}@{_commit(package)}" if _commit(package) else url
    hashes = package.origin.get("archive_info", {}).get("hashes", {})
    parts = {"sha256": hashes.get("sha256"), "subdirectory": package.origin.get("subdirectory")}
    fragment = "&".join(f"{key}={value}" for key, value in parts.items() if value)
    return f"{package.name} @ {url}" + (f"#{fragment}" if fragment else "")


def _env_file(installed: Installed, channels: Iterable[str], locks: Sequence[Lock]) -> str:
    """What nothing else brings. The locks hold the rest."""
    found = {wheel.name for lock in locks for wheel in lock.pip}
    found |= {source.name for lock in locks for source in lock.sources}
    kept = replace(installed, pip=[each for each in installed.pip if each.name in found])
    conda = {record.name.normalized: record.version for record in kept.asked_of_conda}
    pip = {package.name: _pin(package) for package in kept.asked_of_pip}
    dependencies: list[object] = [f"python={series(installed.python)}"]
    dependencies += [f"{name}={conda[name]}" for name in worth_naming(conda)]
    dependencies += (
        [{"pip": [pip[name] for name in worth_naming(pip)]}] if worth_naming(pip) else []
    )
    data = {"channels": list(channels), "dependencies": dependencies}
    return yaml.safe_dump({key: value for key, value in data.items() if value}, sort_keys=False)
