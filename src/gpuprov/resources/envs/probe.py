"""Edits to the published envs: by their files' times, or by the installers' recorded hashes."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gpuprov import node
from gpuprov.findings import Outcome
from gpuprov.probe.frame import Reading, Section
from gpuprov.probe.parts import first_line
from gpuprov.resources import Subject

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Hashed:
    changed: int = 0
    paths: tuple[str, ...] = ()
    """A few of the changed or missing files."""
    problem: str | None = None


class Edits(NamedTuple):
    """A few of the changed paths in each of an env's two generations that have a name."""

    current: list[str]
    candidate: list[str]


def edits_section(root: str) -> Section:
    return Section("edits", node.script(_HERE / "edits.sh", root=root))


@lru_cache(maxsize=8)  # Every env looks itself up in it.
def parse_edits(reading: Reading) -> dict[str, list[str]]:
    """A few of the changed paths, for each env that has any. A candidate is LABEL@next."""
    edits: dict[str, list[str]] = {}
    for line in dict.fromkeys(reading.text.splitlines()):
        label, _, path = line.partition(" ")
        label = label.removeprefix("../generations/").replace("/next", "@next")
        if path.startswith(("bin", "conda-meta", "etc", "lib", ".gpuprov")):
            edits.setdefault(label, []).append(path)
    return edits


def hashes_section(root: str) -> Section:
    return Section(
        "hashes", node.script(_HERE / "hashes.sh", root=root, program=node.source("hashes.py"))
    )


def parse_hashes(reading: Reading, label: str) -> Hashed:
    """An env that was finished before the time ran out still counts."""
    for line in reading.text.splitlines():
        with suppress(ValueError, KeyError, TypeError):
            if (said := json.loads(line))["env"] == label:
                if "problem" in said or not said["files"]:
                    return Hashed(problem=said.get("problem", "its records hold no hashes"))
                return Hashed(said["changed"], tuple(said["paths"]))
    if reading.status == "timeout":
        return Hashed(problem="the time ran out. Raise probe_timeout.")
    return Hashed(problem=first_line(reading.text) or "the node gave no answer")


def check_hashes(node: str, root: str, label: str, reading: Reading) -> Outcome:
    subject, hashed = Subject(node, f"hashes {label}"), parse_hashes(reading, label)
    if hashed.problem:
        return subject.unchecked(hashed.problem)
    if not hashed.changed:
        return subject.passed()
    more = hashed.changed - len(hashed.paths)
    actual = f"changed or missing: {', '.join(hashed.paths)}" + f" and {more} more" * (more > 0)
    fix = f"Mark it as edited with `touch {root}/envs/{label}/conda-meta`, and run the deploy."
    return subject.error("the recorded hashes", actual, fix)
