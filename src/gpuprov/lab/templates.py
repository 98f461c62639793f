"""The templates of the lab's files, in node/lab."""

from typing import Any

import jinja2

from gpuprov.node import FOLDER

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(FOLDER / "lab"),
    autoescape=jinja2.select_autoescape(["xml.j2"]),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)


def render(name: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{name}.j2").render(values)
