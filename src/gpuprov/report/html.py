"""A report as one self-contained HTML page. Its script only filters rows."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

import jinja2
from markupsafe import Markup

from gpuprov.compatibility import check_site
from gpuprov.errors import GpuprovError
from gpuprov.findings import Report, sentence
from gpuprov.hardware.target import Target
from gpuprov.report import grid
from gpuprov.report.figures import figure, spreads
from gpuprov.report.folding import folded, natural_order, summary
from gpuprov.site import Site
from gpuprov.site.nodes import fold

_PAGE = Path(__file__).parent / "page"


def render(
    report: Report, site: Site, command: str, taken: float, targets: Mapping[str, Target]
) -> str:
    report = folded(report)
    rows = grid.rows(report, site)
    script = (_PAGE / "filter.js").read_text(encoding="utf-8")
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"fold": _wrappable, "sentence": sentence, "column": grid.column_of}
    templates.filters["figure"] = figure
    try:
        matrix, matrix_problem = check_site(site, targets), None
    except GpuprovError as error:  # A broken env file must not stop the page from rendering.
        matrix, matrix_problem = {}, str(error)
    return templates.get_template("page.html").render(
        site=site,
        command=command,
        taken=datetime.fromtimestamp(taken, UTC),
        report=report,
        summary=summary(report),
        rows=rows,
        columns=sorted({column for row in rows for column in row.cells}),
        groups=_groups(rows),
        states=grid.STATES,
        counts=Counter(row.state for row in rows for _ in row.nodes),
        spreads=spreads(report.measurements),
        matrix=matrix,
        matrix_problem=matrix_problem,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _wrappable(nodes: Sequence[str]) -> Markup:
    """A long range wraps at its commas, and not inside a number."""
    return Markup(",<wbr>").join(fold(nodes).split(","))


def _groups(rows: Sequence[grid.Row]) -> dict[str, list[tuple[str, str]]]:
    """Each class's nodes in order, with their worst states."""
    groups: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for row in rows:
        state = row.state
        groups[row.group] += [(node, state) for node in row.nodes]
    return {
        group: sorted(nodes, key=lambda pair: natural_order(pair[0]))
        for group, nodes in groups.items()
    }
