"""Settings that only the site's user guide uses."""

from typing import Annotated

from gpuprov.site.values import Line, Model, shaped


class Guide(Model):
    title: Line | None = None
    address: Annotated[str, shaped(r"\w[\w.-]*", "a host name")] | None = None
    """The address of the first login node, as users reach it from outside."""
    contact: Line | None = None
    rules: str | None = None
    """The house rules, in Markdown."""
