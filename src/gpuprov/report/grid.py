"""A table of nodes by checks. Nodes of a class with the same results share a row."""

from collections import defaultdict
from dataclasses import dataclass

from gpuprov.findings import Outcome, Report
from gpuprov.report.folding import natural_order
from gpuprov.site import Site

STATES = ("error", "warning", "unchecked", "info", "passed")
"""Worst first."""


@dataclass(frozen=True)
class Row:
    group: str
    nodes: tuple[str, ...]
    cells: dict[str, str]
    """The state in each column that applies."""

    @property
    def state(self) -> str:
        return min(self.cells.values(), key=STATES.index)


def column_of(check: str) -> str:
    """`env train_rome` is in the column `env`."""
    return check.partition(" ")[0]


def rows(report: Report, site: Site) -> list[Row]:
    """By class, and worst first within each."""
    outcomes: list[tuple[str, Outcome]] = [(each.severity, each) for each in report.findings]
    outcomes += [("unchecked", each) for each in report.unchecked]
    outcomes += [("passed", each) for each in report.passed]
    cells: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for state, outcome in sorted(outcomes, key=lambda pair: STATES.index(pair[0])):
        column = column_of(outcome.check)
        for node in outcome.nodes:
            cells[node].setdefault(column, state)
    groups = dict.fromkeys(site.storage_nodes, "storage") | dict.fromkeys(site.login_nodes, "login")
    groups |= site.class_of
    identical = defaultdict(list)
    for node in sorted(cells, key=natural_order):
        identical[groups.get(node, "other"), frozenset(cells[node].items())].append(node)
    order = ["login", *site.compute, "storage", "other"]
    return sorted(
        (Row(group, tuple(nodes), dict(states)) for (group, states), nodes in identical.items()),
        key=lambda row: (order.index(row.group), STATES.index(row.state)),
    )
