"""Findings that the site file accepts become notes, until their last day."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase

from gpuprov.findings import Finding
from gpuprov.site import Site
from gpuprov.site.accepted import Accepted


def with_accepted(site: Site, findings: Iterable[Finding], today: date) -> Iterator[Finding]:
    # The latest end comes first, so that an entry which has been renewed is not taken as ended.
    latest_first = sorted(site.accepted, key=lambda entry: entry.until, reverse=True)
    entries = [(entry, _nodes(site, entry)) for entry in latest_first]
    for finding in findings:
        rest = finding.nodes
        for entry, nodes in entries:
            if fnmatchcase(finding.check, entry.check) and entry.actual in (None, finding.actual):
                if covered := tuple(node for node in rest if node in nodes):
                    yield _marked(replace(finding, nodes=covered), entry, today)
                rest = tuple(node for node in rest if node not in nodes)
        if rest:
            yield replace(finding, nodes=rest)


def _marked(finding: Finding, entry: Accepted, today: date) -> Finding:
    if today > entry.until:
        ended = f"It was accepted only until {entry.until}: {entry.reason}"
        return replace(finding, fix=f"{finding.fix} {ended}")
    return replace(finding, severity="info", fix=f"Accepted until {entry.until}: {entry.reason}")


def _nodes(site: Site, entry: Accepted) -> set[str]:
    names = entry.nodes or site.nodes
    classes = (site.compute[name].nodes for name in names if name in site.compute)
    return set(names).union(*classes)
