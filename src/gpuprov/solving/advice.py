"""Finding pins that would run, for an env file whose own do not. Each is locked and judged."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpuprov.compatibility.builds import FRAMEWORK_PACKAGES
from gpuprov.compatibility.matrix import Targets, classes_of
from gpuprov.compatibility.verdicts import listed
from gpuprov.envs.digest import digest
from gpuprov.envs.examination import Advice
from gpuprov.envs.lock import Lock
from gpuprov.envs.locking import solve
from gpuprov.envs.request import EnvRequest
from gpuprov.envs.requirements import requirement_name
from gpuprov.envs.solve_conda import UnsolvableError
from gpuprov.envs.spec import EnvSpec, conda_name, match_spec
from gpuprov.hardware.versions import series
from gpuprov.solving.examining import Examiner
from gpuprov.solving.pinning import pinned_to
from gpuprov.solving.search import Attempt, Search

_MAX_STEPS = 8
_CUDA_EXTRAS = {"tensorflow": ["and-cuda"]}


def with_advice(
    search: Search, found: Attempt, examiner: Examiner, as_installed: bool = False
) -> Attempt:
    """`as_installed` means that nothing was held back, so any package may need a pin."""
    if found.result.verdict != "fails" or not found.examination:
        return found
    request = search.request
    if as_installed or request.spec.foreign_lock:
        blamed = {hold.package for hold in found.result.holds}
        request = replace(request, edited=pinned_to(request, found.lock, blamed))
    advice = _advise(request, found, search.targets, examiner)
    advised = found.examination.model_copy(update={"advice": advice})
    # Judged again, as the fixes quote the advice.
    return replace(search.judge(found.lock, advised), reasons=found.reasons)


def _advise(request: EnvRequest, failed: Attempt, targets: Targets, examiner: Examiner) -> Advice:
    """Pins for all that share the env file; or else for this arch; or else for each class."""
    reasons = {name: digest(each.reason) for name, each in failed.results.items()}
    everywhere = {**_sharing_classes(request), **targets}
    pins_for = partial(_working_pins, request, failed, examiner)
    if pins := pins_for(everywhere):
        return Advice(reasons=reasons, pins=pins)
    if len(everywhere) > len(targets) and (pins := pins_for(targets)):
        return Advice(reasons=reasons, pins=pins, arch_only=True)
    failing = [name for name, result in failed.results.items() if result.verdict == "fails"]
    by_class = {
        name: pins
        for name in (failing if len(targets) > 1 else ())
        if (pins := pins_for({name: targets[name]}, always=True))
    }
    return Advice(reasons=reasons, by_class=by_class)


def _sharing_classes(request: EnvRequest) -> Targets:
    """The classes with the same env file, platform and GPU vendor as this arch."""
    site, own = request.site, request.target
    declared = {name: site.compute[name].declared for name in classes_of(site, request.name)}
    return {
        name: target
        for name, target in declared.items()
        if site.envs[request.name].on(site.arch_of(name)).file == request.env.file
        if (target.platform, target.gpu_vendor) == (own.platform, own.gpu_vendor)
    }


def _working_pins(
    request: EnvRequest, failed: Attempt, examiner: Examiner, targets: Targets, always: bool = False
) -> tuple[str, ...]:
    """Unpins in three rounds: the add-ons at fault, all packages at fault, all packages."""
    blamed = {hold.package for hold in failed.result.holds}
    needed_by = failed.examination.needed_by if failed.examination else {}
    blamed |= {user for name in blamed for user in needed_by.get(name, ())}
    named = set(request.spec.names) - {"python", "pip"}
    extras = {**_CUDA_EXTRAS, **(failed.examination.extras if failed.examination else {})}
    tried = [] if always else [request.spec]
    add_ons = blamed - {*FRAMEWORK_PACKAGES}
    for free, update in ((add_ons, add_ons), (blamed, blamed), (named, blamed)) if blamed else ():
        spec = _unpinned(request.spec, free, {n: extras[n] for n in update & extras.keys()})
        if spec in tried:
            continue
        tried.append(spec)
        examiner.log(f"looking for other pins of {listed(sorted(free & named))}")
        relaxed = replace(request, edited=spec)
        try:
            start = solve(relaxed, failed.lock, update)
        except UnsolvableError:
            continue
        found = Search(relaxed, targets, examiner, failed.lock, update, _MAX_STEPS).run(start)
        if found.result.verdict in ("works", "degraded"):
            return tuple(_pins(request.spec, spec, failed.lock, found.lock, update))
    return ()


def _unpinned(spec: EnvSpec, names: Collection[str], extras: dict[str, Collection[str]]) -> EnvSpec:
    def for_pip(text: str) -> str:
        name = canonicalize_name(requirement_name(text) or "")
        if name not in names or (requirement := Requirement(text)).url:
            return text
        requirement.specifier = SpecifierSet()
        requirement.extras |= set(extras.get(name, ()))
        return str(requirement)

    def for_conda(text: str) -> str:
        channel = text[: text.find("::") + 2] if "::" in text else ""
        return channel + conda_name(text) if conda_name(text) in names else text

    return replace(spec, conda=tuple(map(for_conda, spec.conda)), pip=tuple(map(for_pip, spec.pip)))


def _pins(
    written: EnvSpec, relaxed: EnvSpec, failed: Lock, found: Lock, blamed: Collection[str]
) -> Iterator[str]:
    """In the env file's own terms, for the lines that have to change."""
    builds = {package.name: package.build for package in found.conda}
    is_chosen = written.project and written.project.python is not None
    if is_chosen and series(failed.python) != series(found.python):
        yield f"Python {series(found.python)}"
    for text in written.conda:
        name = conda_name(text)
        has_moved = failed.versions().get(name) != found.versions().get(name)
        if has_moved and (name in blamed or match_spec(text).version):
            build = f"={builds[name]}" if match_spec(text).build else ""
            yield f"{name}={found.version_of(name)}{build}"
    for before, text in zip(written.pip, relaxed.pip, strict=True):
        if name := canonicalize_name(requirement_name(text) or ""):
            old, new, version = Requirement(before), Requirement(text), found.version_of(name)
            has_moved = version != failed.version_of(name) and bool(name in blamed or old.specifier)
            if version and (has_moved or new.extras != old.extras):
                extras = f"[{','.join(sorted(new.extras))}]" if new.extras else ""
                yield f"{new.name}{extras}=={version}"
