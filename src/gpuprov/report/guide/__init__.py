"""The site's guide for its users, in Markdown. Its commands run as written."""

import re
from pathlib import Path

import jinja2

from gpuprov.report.guide.contents import GuideData, Seen
from gpuprov.site import Site
from gpuprov.site.nodes import fold
from gpuprov.slurm.units import minutes

__all__ = ["Seen", "render"]


def render(site: Site, seen: Seen | None = None) -> str:
    """With `seen`, it also says what the nodes answered."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"text": _text, "code": _code, "fold": fold, "minutes": minutes}
    guide = GuideData(site, seen)
    text = templates.get_template("guide.md.j2").render(site=site, guide=guide).strip()
    rules = f"\n\n## House rules\n\n{site.guide.rules.strip()}" if site.guide.rules else ""
    return re.sub(r"\n{3,}", "\n\n", text) + rules + "\n"


def _text(value: object) -> str:
    """Escape Markdown, including the `|` of tables."""
    return re.sub(r"[\\`*_\[\]<>|&]", r"\\\g<0>", " ".join(str(value).split()))


def _code(value: object) -> str:
    text = " ".join(str(value).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
