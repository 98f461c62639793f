"""Known differences that the site accepts until a given date."""

from datetime import date
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from gpuprov.site.nodes import Nodes
from gpuprov.site.values import Line, Model


def _day(value: Any) -> date:
    try:
        return date.fromisoformat(str(value))
    except ValueError:
        raise ValueError(f"{value!r} is not a date, such as 2030-01-31") from None


class Accepted(Model):
    check: Annotated[Line, Field(min_length=1)]
    """A finding's check, in which `*` stands for anything."""
    nodes: Nodes | None = None
    """Nodes and classes. By default all."""
    actual: Line | None = None
    """Only while the finding has this value."""
    reason: Annotated[Line, Field(min_length=1)]
    until: Annotated[date, BeforeValidator(_day)]
    """The last day on which the difference is accepted."""
