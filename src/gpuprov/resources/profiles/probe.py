"""Proving a profile, by loading it."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path

from gpuprov import node
from gpuprov.errors import redact
from gpuprov.probe.frame import Reading, Section


@dataclass(frozen=True)
class LoadedProfile:
    modules: tuple[str, ...] = ()
    stamp: str | None = None
    """Changes when the site changes those modules."""
    problem: str | None = None


def bash_section(name: str, program: str) -> Section:
    return Section(name, node.script(Path(__file__).with_name("probe.sh"), program=program))


def profile_section(name: str, program: str) -> Section:
    """`program` defines gpuprov_profile."""
    return bash_section(f"profile {name}", f"{program}\n{node.source('activation/report.sh')}")


def parse_profile(reading: Reading) -> LoadedProfile:
    def values(key: str) -> list[str]:
        return re.findall(rf"^@{key} (\S*)", reading.text, re.MULTILINE)

    if reading.status == "timeout":
        return LoadedProfile(problem="it did not load in time")
    if reading.status == "ok" and values("stamp"):
        modules = ":".join(values("modules")[-1:]).split(":")
        return LoadedProfile(tuple(filter(None, modules)), values("stamp")[-1])
    said = [line.strip() for line in reading.text.splitlines() if line.strip()[:1] not in ("", "@")]
    if missing := values("missing"):
        names = [re.sub(r"\(.*", "", name) for name in values("available")]
        available = [name for name in names if name and not name.endswith((":", "/"))]
        if not any(f"{name}/".startswith(f"{missing[0]}/") for name in available):
            return LoadedProfile(problem=_no_such_module(missing[0], available))
    return LoadedProfile(problem=redact(" ".join(said[-8:])) or "it failed with no message")


def _no_such_module(wanted: str, available: list[str]) -> str:
    by_lowercase = {name.lower(): name for name in available}
    family = wanted.lower().partition("/")[0]
    ranked = difflib.get_close_matches(wanted.lower(), by_lowercase, len(available) or 1, cutoff=0)
    near = [
        by_lowercase[name]
        for name in ranked
        if family in name or difflib.get_close_matches(family, [name.partition("/")[0]], cutoff=0.7)
    ]
    hint = f"Near matches: {', '.join(near[:6])}" if near else "None has a name like it"
    return f"there is no module {wanted}. {hint}"
