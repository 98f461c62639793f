"""Taking a snapshot. What nodes share is asked of the same node that a deploy would elect."""

import time
from collections.abc import Callable, Container, Sequence
from functools import cache

from gpuprov.fleet import Fleet
from gpuprov.probe.frame import Reading, Section
from gpuprov.probe.infiniband import INFINIBAND
from gpuprov.probe.mounts import MOUNTS
from gpuprov.probe.slurm import parse_nodes, site_nodes_section
from gpuprov.probe.state import SYSTEM
from gpuprov.resources import registry
from gpuprov.resources.envs.probe import hashes_section
from gpuprov.site import Site
from gpuprov.topology import Topology
from gpuprov.workflows.drift.normalize import normalize
from gpuprov.workflows.drift.snapshot import Snapshot

_HASHING_TIMEOUTS = 90
"""How many times probe_timeout the hashing may take: half an hour by default."""


def questions(
    site: Site, available: Container[str], deep: bool = False, ask_slurm: bool = False
) -> Callable[[str], list[Section]]:
    """What each node is asked: its resources' sections, and what its peers are compared on."""
    topology = Topology(site, available.__contains__, all_represent=deep)

    def sections_for(node: str) -> list[Section]:
        sections = [SYSTEM, MOUNTS, INFINIBAND, *registry.sections(topology, node)]
        if ask_slurm and site.scheduler and node == topology.lead:
            sections.append(site_nodes_section(site.scheduler))
        return list(dict.fromkeys(sections))

    return sections_for


def take_snapshot(nodes: Fleet, deep: bool) -> Snapshot:
    site = nodes.site
    snapshot = Snapshot(site.name, time.time(), deep=deep, limited=nodes.nodes != site.nodes)
    answers, slurm = snapshot.answers, nodes.slurm_nodes()
    normalized = cache(normalize)

    def ask(
        what: str,
        which: Sequence[str],
        sections_for: Callable[[str], Sequence[Section]],
        timeout: int | None = None,
    ) -> None:
        states, unreached = nodes.probe(sections_for, which, what, timeout)
        for node, state in states.items():
            readings = {name: normalized(name, each) for name, each in state.readings.items()}
            answers[node] = {**answers.get(node, {}), **readings}
        for node, why in unreached.items():
            if node in answers:
                lost = Reading("error", None, why.reason)
                answers[node] = {**answers[node], **{s.name: lost for s in sections_for(node)}}
            else:
                snapshot.unreached[node] = why.reason

    awake = {node for node in nodes.nodes if not nodes.skip_reason(node)}
    ask("Reading nodes", nodes.nodes, questions(site, awake, deep, ask_slurm=not slurm))
    if len(answers) < len(awake):
        # Others take over what was to be read by a node that did not answer.
        again = questions(site, answers, deep, ask_slurm=not slurm)
        owed = {n: [s for s in again(n) if s.name not in said] for n, said in answers.items()}
        if substitutes := [node for node, sections in owed.items() if sections]:
            ask("Reading shared files", substitutes, owed.__getitem__)
    if deep:
        roots = [
            n for n, r in answers.items() if "installed" in r and r["installed"].status == "ok"
        ]
        sections = [hashes_section(site.root)]
        ask("Hashing envs", roots, lambda _: sections, site.probe_timeout * _HASHING_TIMEOUTS)
    for node, readings in answers.items():
        if "slurm-nodes" in readings:
            slurm = parse_nodes(readings["slurm-nodes"])
            answers[node] = {name: r for name, r in readings.items() if name != "slurm-nodes"}
    snapshot.slurm = slurm
    return snapshot
