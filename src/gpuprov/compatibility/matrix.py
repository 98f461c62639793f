"""A site's envs against its classes."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache

from gpuprov.compatibility.contents import EnvContents, stored_contents
from gpuprov.compatibility.env import judge_env
from gpuprov.compatibility.fixes import own_file
from gpuprov.compatibility.node_libraries import NodeLibraries
from gpuprov.compatibility.nvidia import Machine
from gpuprov.compatibility.toolchains import packaged
from gpuprov.compatibility.verdicts import Result, joined, listed
from gpuprov.envs.digest import digest
from gpuprov.envs.request import EnvRequest
from gpuprov.hardware.target import Target
from gpuprov.hardware.versions import version_key
from gpuprov.site import Software

Targets = Mapping[str, Target]
"""By class. One that is left out is taken as it is declared."""

_GEFORCE = re.compile(r"(NVIDIA )?(GeForce|GTX|TITAN|RTX \d0[5-9]0)")
NOT_SEARCHED = "No other releases have been tried. Lock the env again to search for them."


def check_site(site: Software, targets: Targets) -> dict[tuple[str, str], Result]:
    """By env and class."""

    @cache
    def results(env_name: str, arch: str) -> dict[str, Result]:
        name, spec = next(iter(site.archs[arch].items()))
        request = EnvRequest(site, env_name, arch, targets.get(name, spec.declared))
        return check_classes(stored_contents(request), site.archs[arch], targets)

    return {
        (env_name, name): results(env_name, site.arch_of(name))[name]
        for env_name in site.envs
        for name in classes_of(site, env_name)
    }


def check_classes(
    contents: EnvContents, names: Collection[str], targets: Targets
) -> dict[str, Result]:
    """The result on each named class. Its fix also suits the env's other classes."""
    classes = classes_of(contents.request.site, contents.request.name)
    machines = {name: _machine(contents, name, targets) for name in {*classes, *names}}
    known = [machines[name] for name in classes if _is_known(machines[name])]
    results = {name: judge_env(contents, replace(machines[name], peers=known)) for name in names}
    return {
        name: replace(result, fix=joined(_fixes(result, contents, name)), edit="")
        for name, result in results.items()
    }


def classes_of(site: Software, env_name: str) -> list[str]:
    only = site.envs[env_name].only
    return [name for name in site.compute if not only or site.arch_of(name) in only]


def profile_digest(contents: EnvContents) -> str:
    return digest(contents.toolchain.modules, contents.toolchain.variables)


def _fixes(result: Result, contents: EnvContents, class_name: str) -> list[str]:
    """gpuprov moves no pin of another tool's lock, so it names those that must move."""
    fixes = [_edit(result, contents, class_name), result.fix]
    lock, names = contents.request.spec.foreign_lock, (hold.package for hold in result.holds)
    pins = listed(str(contents.packages[name]) for name in names if name in contents.packages)
    if not (lock and pins):
        return fixes
    file = contents.request.env.file.name
    return [f"Move {pins}, which {file} pins, and {lock.relock}.", *fixes]


def _edit(result: Result, contents: EnvContents, class_name: str) -> str:
    """Pins that were locked and judged take priority over those that the tables suggest."""
    if not contents.lock or not result.holds:
        return result.edit
    advice = contents.linkage.advice if contents.linkage else None
    if result.verdict != "fails" or not advice:
        is_named = any(hold.package in contents.named for hold in result.holds)
        edit = result.edit if is_named or not contents.linkage else ""
        return edit or (NOT_SEARCHED if result.verdict == "fails" else "")
    if advice.reasons.get(class_name) != digest(result.reason):
        return NOT_SEARCHED
    if advice.pins:
        pins = listed(advice.pins, most=len(advice.pins))
        return own_file(contents, pins) if advice.arch_only else f"Use {pins}."
    if pins := listed(advice.by_class.get(class_name, ()), most=9):
        return f"No release suits all classes. {own_file(contents, pins, class_name)}"
    return "The search for other pins found none that fix all of these problems."


def _machine(contents: EnvContents, name: str, targets: Targets) -> Machine:
    spec, tables = contents.request.site.compute[name], contents.request.site.hardware
    model = (spec.gpu.model or spec.gpu.type or "") if spec.gpu else ""
    card = tables.find_card(model)
    seen = contents.linkage.seen.get(name) if contents.linkage else None
    if seen and seen.profile != profile_digest(contents):
        seen = None
    target = targets.get(name, spec.declared)
    own_path = contents.request.spec.variables.get("LD_LIBRARY_PATH", "")
    return Machine(
        target=_with_gfx_override(target, contents),
        physical_gpus=target.gpus or (),
        tables=tables,
        geforce=bool(_GEFORCE.match(card.model if card else model)),
        name=name,
        gpu_count=(spec.gpu and spec.gpu.count) or 1,
        libraries=NodeLibraries(contents.toolchain, spec.libraries, seen, own_path),
        compat=contents.toolchain.loaded("compat") or packaged("compat", contents.packages),
    )


def _with_gfx_override(target: Target, contents: EnvContents) -> Target:
    override = contents.toolchain.variables.get("HSA_OVERRIDE_GFX_VERSION", "")
    if target.gpu_vendor == "amd" and re.fullmatch(r"\d+\.\d+\.\d+", override):
        return replace(target, gpus=("gfx{}{:x}{:x}".format(*version_key(override)),))
    return target


def _is_known(machine: Machine) -> bool:
    """Whether enough is known about it to look for a build that suits it."""
    return bool(machine.gpus) and bool(machine.target.driver or machine.target.gpu_vendor == "amd")
