"""What `discover` does and says about nodes that have no driver yet."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from gpuprov.discovery.classes import Group
from gpuprov.discovery.drivers import propose, what_install_needs
from gpuprov.discovery.found import Found
from gpuprov.discovery.sites import with_groups
from gpuprov.site import Site
from gpuprov.site.nodes import NodeClass, by_value, fold
from gpuprov.site.yamlfile import Document
from gpuprov.topology import Topology


def declare_drivers(
    site: Site, groups: Sequence[Group], seen: Mapping[str, Found]
) -> dict[str, list[str]]:
    """Give each new class of bare nodes a driver. Returns the reasons, by class."""
    reasons = {}
    for group in groups:
        if group.spec and group.bare_nodes:
            others = [other for other in groups if other is not group]
            site_with = partial(_site_with, site, others, group)
            # Those proposed so far count, so that the new classes agree where they can.
            grown = site_with(group.spec)
            in_use = dict(_drivers_in_use(grown, seen))
            group.spec, reasons[group.name] = propose(
                grown, group.name, grown.compute[group.name], in_use, site_with
            )
    return reasons


def driver_report(
    site: Site, bare: Sequence[str], reasons: Mapping[str, list[str]]
) -> Iterator[str]:
    for name, nodes in by_value((node, site.class_of[node]) for node in bare).items():
        driver = site.compute[name].driver
        declared = [f"Its class has driver {driver}."] if driver else []
        lines = [*reasons.get(name, declared), *filter(None, [what_install_needs(site, name)])]
        yield f"{fold(nodes)} (class {name}): no driver, so the GPUs were read from the PCI bus."
        yield from (f"  {line}" for line in lines)


def next_commands(site: Site, bare: Sequence[str], inventory: str) -> Iterator[str]:
    if not bare:
        return
    writer = Topology(site).slurm_includes_writer
    limits = [word for name in (*_limits(site, bare), writer) if name for word in ("--limit", name)]
    yield shlex.join(["pyinfra", inventory, "deploys/gpu_node.py", *limits])
    if site.scheduler:
        yield f"# Once Slurm has {fold(bare)}, with slurmd running there:"
    yield shlex.join(["pyinfra", inventory, "deploys/gpu_env.py"])


def _limits(site: Site, nodes: Sequence[str]) -> Iterator[str]:
    """pyinfra's --limit takes groups and names, but no node range."""
    for name, members in by_value((node, site.class_of[node]) for node in nodes).items():
        yield from [name] if set(members) == set(site.compute[name].nodes) else members


def _site_with(site: Site, others: Sequence[Group], group: Group, spec: NodeClass) -> Site:
    return with_groups(site, [*others, replace(group, spec=spec)], Document(site.path))


def _drivers_in_use(site: Site, seen: Mapping[str, Found]) -> Iterator[tuple[str, str]]:
    """As its nodes run it, where a class declares no whole version."""
    for name, spec in site.compute.items():
        running = (seen[node].driver for node in spec.nodes if node in seen)
        declared = spec.driver if "." in (spec.driver or "") else None
        if driver := declared or next(filter(None, running), None):
            yield name, driver
