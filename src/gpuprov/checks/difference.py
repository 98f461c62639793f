"""A finding in which one value stands against a declared one."""

from dataclasses import dataclass

from gpuprov.checks.findings import Finding


@dataclass(frozen=True, kw_only=True)
class Difference(Finding):
    """`expected` and `actual` stay bare values, for programs. These make a sentence of them."""

    subject: str
    """What `actual` is a value of: `NVIDIA driver`."""
    wanted_by: str
    """`class a100`."""
    verb: str = "wants"
