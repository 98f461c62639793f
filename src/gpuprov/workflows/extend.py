"""`gpuprov discover --into`: new nodes for a site that exists."""

import difflib
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import click

from gpuprov.discovery.bare import declare_drivers, driver_report, next_commands
from gpuprov.discovery.classes import Group, completed, sort_nodes
from gpuprov.discovery.editing import edited
from gpuprov.discovery.effects import Effect, effects_on
from gpuprov.discovery.found import SECTIONS, Found, found
from gpuprov.discovery.names import gpu_word
from gpuprov.discovery.sites import with_groups, with_unsorted
from gpuprov.discovery.slurm_conf import gres_conf, slurm_conf
from gpuprov.errors import GpuprovError, InputError, RemoteError, redact
from gpuprov.findings import printable
from gpuprov.fleet import Fleet, connect
from gpuprov.node.atomic import replacing
from gpuprov.resources.profiles.probe import LoadedProfile, parse_profile
from gpuprov.resources.profiles.script import section_for
from gpuprov.resources.recorded import RecordedNode
from gpuprov.resources.root.probe import Installed, installed_section, parse_installed
from gpuprov.site import Site
from gpuprov.site.nodes import NodeClass, by_value, fold
from gpuprov.site.yamlfile import parse_yaml, read_text
from gpuprov.topology import Topology

_COLOURS = {"+": "green", "-": "red", "cannot work": "red", "unknown": "magenta"}


def read_nodes(fleet: Fleet, nodes: Sequence[str]) -> dict[str, Found]:
    states, unreached = fleet.probe(lambda _: SECTIONS, nodes, "Reading nodes")
    slurm, tables = fleet.slurm_nodes(), fleet.site.hardware
    return {n: found(n, states.get(n) or unreached[n].reason, slurm.get(n), tables) for n in nodes}


def extend(
    site: Site, nodes: Sequence[str], dry: bool, inventory: str = "INVENTORY"
) -> tuple[dict[str, list[str]], int]:
    """A report's lines by heading, and the exit status. Nodes already listed are not moved."""
    new = [node for node in nodes if node not in site.class_of]
    peers = [node for spec in site.compute.values() if _is_vague(spec) for node in spec.nodes]
    with connect(with_unsorted(site, new)) as fleet:
        fleet.try_when_down(nodes)
        seen = read_nodes(fleet, list(dict.fromkeys([*nodes, *peers])))
        groups = _sorted(site, [seen[node] for node in new], seen, fleet)
        reasons = declare_drivers(site, groups, seen)
        before = read_text(site.path)
        after = edited(site.path, before, groups) if groups else before
        grown = with_groups(site, groups, parse_yaml(site.path, after))
        placed = [seen[node] for node in nodes if node in grown.class_of]
        if not placed:
            raise GpuprovError(*(f"{node}: {printable(seen[node].unread)}" for node in nodes))
        effects = list(_effects(grown, placed, seen, fleet))
    if groups and not dry:
        _replace(site.path, before, after)
    alike = by_value((node, _placement(site, grown, seen[node])) for node in nodes)
    bare = [node.name for node in placed if node.is_bare]
    commands = list(next_commands(grown, bare, inventory))
    if untested := [node.name for node in placed if node.name in new or node.is_bare]:
        burn_in = "gpuprov", "verify", str(site.path), "--burn-in", "60", "--limit"
        commands.append(shlex.join([*burn_in, fold(untested)]))
    report = {
        "Nodes": [printable(f"{fold(names)}: {text}") for text, names in alike.items()],
        f"{'Would edit' if dry else 'Edited'} {site.path}": _diff(before, after),
        "Drivers": list(map(printable, driver_report(grown, bare, reasons))),
        "Envs": [click.style(printable(str(e)), fg=_COLOURS.get(e.verdict)) for e in effects],
        "Before they take jobs": [] if dry else commands,
        "slurm.conf": slurm_conf(grown, placed) if site.scheduler else [],
        "gres.conf": gres_conf(grown, placed) if site.scheduler else [],
    }
    verdicts = {effect.verdict for effect in effects}
    unsure = "unknown" in verdicts or any(seen[node].unread for node in nodes)
    return report, 1 if "cannot work" in verdicts else 3 if unsure else 0


def _is_vague(spec: NodeClass) -> bool:
    """Its nodes must be asked what it is."""
    return not (spec.cpu and spec.glibc and spec.gpu and spec.gpu.code_arch and spec.driver)


def _sorted(site: Site, new: list[Found], seen: Mapping[str, Found], fleet: Fleet) -> list[Group]:
    existing = {}
    for name, spec in site.compute.items():
        peers = (seen[node] for node in spec.nodes if node in seen and seen[node].state)
        existing[name] = completed(spec, next(peers, None))
    partition = site.scheduler.partition if site.scheduler else None
    groups = sort_nodes(new, existing, fleet.slurm_nodes(), partition)
    # A class that no node has described would fail the deploy of all the others.
    groups = [group for group in groups if not group.spec or group.members[0].state]
    for group in groups:
        unknown_to_slurm = site.scheduler and not any(m.has_slurm_type for m in group.members)
        if unknown_to_slurm and group.spec and (gpu := group.spec.gpu):
            typed = gpu.model_copy(update={"type": gpu_word(gpu)})
            group.spec = group.spec.model_copy(update={"gpu": typed})
    return groups


def _effects(
    site: Site, placed: Sequence[Found], seen: Mapping[str, Found], fleet: Fleet
) -> Iterator[Effect]:
    states = {name: each.state for name, each in seen.items() if each.state}
    topology, nodes = Topology(site, states.__contains__), RecordedNode("", states)
    for name in dict.fromkeys(site.class_of[node.name] for node in placed):
        new_node = topology.first(each.name for each in placed if site.class_of[each.name] == name)
        profiles = _profiles(site, site.arch_of(name), new_node, fleet) if new_node else {}
        yield from effects_on(site, name, nodes, _installed(site, new_node, fleet), profiles)


def _profiles(site: Site, arch: str, node: str, fleet: Fleet) -> dict[str, LoadedProfile]:
    names = {env.profile for env in site.envs_on(arch).values() if env.profile}
    sections = {name: section_for(site, name, arch) for name in names}
    with suppress(RemoteError):
        readings = fleet.node(node).read(list(sections.values()))
        return {name: parse_profile(readings[s.name]) for name, s in sections.items()}
    return {}


def _installed(site: Site, new_node: str | None, fleet: Fleet) -> Installed:
    """The login node's view tells a root that is yet to be made from one that is not mounted."""
    section, views = installed_section(site.root), []
    for node in filter(None, [new_node, *(site.login_nodes[:1] if site.is_shared else ())]):
        with suppress(RemoteError):
            views.append(parse_installed(fleet.node(node).reading(section)))
    if len(views) == 2 and views[1].format and not views[0].format:
        return Installed(problem=f"{new_node} does not see it. Is it mounted there?")
    return views[0] if views else Installed(problem="no node could be asked")


def _placement(before: Site, after: Site, node: Found) -> str:
    name = after.class_of.get(node.name)
    if name is None:
        text = "left out"
    elif node.name in before.class_of:
        text = f"already in class {name}"
    elif name in before.compute:
        text = f"added to class {name}"
    else:
        age = "" if after.arch_of(name) in before.archs else "new "
        text = f"new class {name}, of the {age}arch {after.arch_of(name)}"
    return f"{text} (not read: {node.unread})" if node.unread else text


def _diff(before: str, after: str) -> list[str]:
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=2, lineterm=""))
    return [click.style(redact(line), fg=_COLOURS.get(line[0])) for line in lines[2:]]


def _replace(path: Path, before: str, after: str) -> None:
    """Through any link, and with the file's own mode and line ends."""
    if read_text(path) != before:
        raise GpuprovError(f"{path} changed while the nodes were being read. Try again.")
    path = path.resolve()
    try:
        with replacing(path) as draft:
            newline = "\r\n" if b"\r" in path.read_bytes() else "\n"
            draft.write_text(after, encoding="utf-8", newline=newline)
            shutil.copymode(path, draft)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from None
