"""A site's envs against its classes."""

import re
from collections.abc import Mapping
from functools import cache, partial

from gpuprov.checks.compatibility.contents import read_contents
from gpuprov.checks.compatibility.env import judge_env
from gpuprov.checks.compatibility.nvidia import Machine
from gpuprov.checks.compatibility.verdicts import Result
from gpuprov.hardware.gpu import find_card
from gpuprov.hardware.target import Target
from gpuprov.site import Site


def check_env(site: Site, env_name: str, class_name: str, target: Target) -> Result:
    """From the site's files alone. A fix also suits the other classes, as they are declared."""
    return _check(site, env_name, [class_name], {class_name: target})[class_name]


def check_site(site: Site, targets: Mapping[str, Target]) -> dict[tuple[str, str], Result]:
    """By env and class. A class that `targets` lacks is taken as it is declared."""
    return {
        (env_name, class_name): result
        for env_name in site.envs
        for class_name, result in _check(site, env_name, _classes(site, env_name), targets).items()
    }


def _check(
    site: Site, env_name: str, class_names: list[str], targets: Mapping[str, Target]
) -> dict[str, Result]:
    machines = {name: _machine(site, name, targets) for name in site.compute}
    known = {name: machines[name] for name in _classes(site, env_name) if _is_known(machines[name])}
    contents_on = cache(partial(read_contents, site, env_name))
    results = {}
    for name in class_names:
        arch, machine = site.arch_of(name), machines[name]
        here = [other for peer, other in known.items() if site.arch_of(peer) == arch]
        contents = contents_on(arch, machine.target.platform or "linux-64")
        results[name] = judge_env(contents, machine, here, list(known.values()))
    return results


def _classes(site: Site, env_name: str) -> list[str]:
    only = site.envs[env_name].only
    return [name for name in site.compute if not only or site.arch_of(name) in only]


def _machine(site: Site, name: str, targets: Mapping[str, Target]) -> Machine:
    spec = site.compute[name]
    model = (spec.gpu.model or spec.gpu.type or "") if spec.gpu else ""
    card = find_card(model)
    geforce = re.match(r"(NVIDIA )?(GeForce|GTX|RTX \d0[5-9]0)", card.model if card else model)
    return Machine(targets.get(name, spec.declared), bool(geforce))


def _is_known(machine: Machine) -> bool:
    """Enough is known of it to try builds against."""
    return bool(machine.gpus) and bool(machine.target.driver or machine.target.gpu_vendor == "amd")
