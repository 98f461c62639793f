"""The order in which a rollout takes nodes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from gpuprov.site import Site


@dataclass(frozen=True)
class Standing:
    """Of the nodes, at one moment."""

    under_way: Collection[str] = ()
    """An earlier run has left them out of service."""
    busy: Collection[str] = ()
    drained: Collection[str] = ()
    """By somebody else. They may be faulty, so they come last."""


def next_wave(
    site: Site, left: Sequence[str], done: Collection[str], batch: int, standing: Standing
) -> list[str]:
    """One node of each class goes first and alone. So does a login node, which others need."""
    order = sorted(left, key=lambda node: (node in standing.drained, node in standing.busy))
    tried = {site.class_of[node] for node in done}
    untried = [node for node in order if site.class_of[node] not in tried]
    chosen = [node for node in order if node in standing.under_way] or untried[:1] or order
    return [node for node in chosen if node not in site.login_nodes][:batch] or chosen[:1]


def all_waves(
    site: Site, nodes: Sequence[str], batch: int, standing: Standing
) -> Iterator[list[str]]:
    """As they would be if no job started or ended."""
    done: set[str] = set()
    while left := [node for node in nodes if node not in done]:
        wave = next_wave(site, left, done, batch, standing)
        done.update(wave)
        yield wave
