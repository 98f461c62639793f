"""A solution as pins, which the search for other pins can then loosen one by one."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpuprov.envs.lock import Lock
from gpuprov.envs.request import EnvRequest
from gpuprov.envs.requirements import parse_requirement
from gpuprov.envs.spec import EnvSpec, conda_name


def pinned_to(request: EnvRequest, lock: Lock, also: Collection[str]) -> EnvSpec:
    """The packages that the env names, and those in `also`, at their versions in the lock."""
    spec = request.spec
    others = sorted(set(also) - set(spec.names))
    wheels = {package.name for package in lock.pip}
    from_conda = {package.name: package.version for package in lock.conda}
    conda = [
        f"{text}={from_conda[text]}" if text == conda_name(text) and text != "python" else text
        for text in (*spec.conda, *(n for n in others if n in from_conda and n not in wheels))
    ]
    if spec.foreign_lock and spec.foreign_lock.conda and "python" not in conda:
        conda.append("python")
    pip = [*spec.pip, *(name for name in others if name in wheels)]
    project = spec.project and replace(spec.project, lock=None)
    return replace(spec, conda=tuple(conda), pip=tuple(_pip(request, pip, lock)), project=project)


def _pip(request: EnvRequest, lines: list[str], lock: Lock) -> Iterator[str]:
    archives = [source.archive for source in lock.sources if source.archive]
    files = {package.name: package for package in (*lock.pip, *archives)}
    commits = {s.name: s for s in lock.sources if s.git}
    for text in lines:
        requirement = parse_requirement(text)
        if not requirement or requirement.url:
            yield text
        elif file := files.get(name := canonicalize_name(requirement.name)):
            if file.url and "://" in file.url:
                requirement.specifier, requirement.url = (
                    SpecifierSet(),
                    request.with_secrets(file.url),
                )
            else:
                requirement.specifier = SpecifierSet(f"=={file.version}")
            yield str(requirement)
        elif source := commits.get(name):
            inner = f"#subdirectory={source.subdirectory}" if source.subdirectory else ""
            yield f"{name} @ git+{request.with_secrets(source.git or '')}@{source.commit}{inner}"
        elif not request.spec.foreign_lock:  # There, it is for another platform.
            yield text
