"""Nodes against an earlier snapshot of themselves."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from gpuprov.findings import Difference, Outcome, Passed, Unchecked
from gpuprov.site.nodes import by_value
from gpuprov.workflows.drift.traits import Traits, same, subject


def check_past(
    now: Mapping[str, Traits], then: Mapping[str, Traits], taken: float
) -> Iterator[Outcome]:
    alike = by_value((node, (traits, then.get(node))) for node, traits in now.items())
    source = f"the snapshot of {datetime.fromtimestamp(taken):%Y-%m-%d %H:%M}"
    for (new, old), nodes in alike.items():
        if old is None:
            yield Unchecked(tuple(nodes), "past", f"{source} has no reading to compare with")
        elif changes := list(_changes(tuple(nodes), new, old, source)):
            yield from changes
        else:
            yield Passed(tuple(nodes), "past")


def _changes(nodes: tuple[str, ...], new: Traits, old: Traits, source: str) -> Iterator[Outcome]:
    for key in {**old.values, **new.values}:
        before, after = old.get(key), new.get(key)
        if before and after and not same(key, before, after):
            yield Difference(
                *(nodes, f"past {key}", "warning", before, after),
                fix="If that was meant, save a new snapshot.",
                subject=subject(key),
                wanted_by=source,
                verb="has",
            )
