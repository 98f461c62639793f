"""The files of the published envs, against the hashes that their installers recorded."""

import json
from contextlib import suppress
from dataclasses import dataclass

from gpuprov import node
from gpuprov.probe.frame import Reading, Section
from gpuprov.probe.parts import first_line


@dataclass(frozen=True)
class Hashed:
    changed: int = 0
    paths: tuple[str, ...] = ()
    """A few of the changed or missing files."""
    problem: str | None = None


def hashes_section(root: str) -> Section:
    return Section.from_file("hashes", root=root, program=node.source("hashes.py"))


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
