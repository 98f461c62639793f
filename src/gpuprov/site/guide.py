"""What the site's user guide says that no other key does."""

from typing import Annotated

from gpuprov.site.values import Line, Model, shaped


class Guide(Model):
    title: Line | None = None
    address: Annotated[str, shaped(r"\w[\w.-]*", "a host name")] | None = None
    """What users reach the first login node by, from outside."""
    contact: Line | None = None
    rules: str | None = None
    """The house rules, in Markdown."""
