"""What an Xid or SXid means, from xid.toml."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from gpuprov.findings import Severity
from gpuprov.resources.gpus.health.probe import Xid


@dataclass(frozen=True)
class Meaning:
    severity: Severity
    text: str
    """`GPU 0000:1a:00.0: Xid 79, it fell off the bus`."""
    fix: str


def meaning(xid: Xid) -> Meaning:
    group = next(g for g in _table()["sxids" if xid.on_switch else "xids"] if _fits(g, xid))
    if xid.on_switch:
        device, name, words = "NVSwitch", "SXid", _joined(": ", xid.rating, xid.description)
    else:
        event = group.get("events", {}).get(str(xid.code))
        device, name, words = "GPU", "Xid", _joined(" ", xid.rating, event)
    text = _joined(": ", xid.bus and f"{device} {xid.bus}", f"{name} {xid.code}")
    return Meaning(group["severity"], _joined(", ", text, words), group["fix"])


def _fits(group: dict[str, Any], xid: Xid) -> bool:
    """A group that lists no codes takes any."""
    codes = group.get("codes") or list(map(int, group.get("events", ())))
    return group.get("rating", xid.rating) == xid.rating and (not codes or xid.code in codes)


def _joined(separator: str, *words: str | None) -> str:
    return separator.join(filter(None, words))


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("xid.toml").read_text(encoding="utf-8"))
