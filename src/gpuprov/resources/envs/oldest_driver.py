"""Until a rollout has reached every node of a class, envs are built for its oldest driver.

A deploy sees only the nodes within its --limit, so a rollout leaves a record under the root.
"""

import json
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from pydantic import Field, ValidationError

from gpuprov.errors import GpuprovError
from gpuprov.hardware.versions import version_key
from gpuprov.probe.frame import Reading, Section
from gpuprov.resources import Node, NodeView
from gpuprov.site import Software
from gpuprov.site.values import Model, Version

_RECORD = "state/rollout.json"


class _Record(Model):
    schema_version: Literal[1] = Field(alias="schema")
    drivers: dict[str, Version]
    """Of the nodes that did not have their class's driver when they were last seen."""


def rollout_section(root: str) -> Section:
    return Section("rollout", f"[ ! -e {root}/{_RECORD} ] || cat {root}/{_RECORD}")


def with_oldest_drivers(site: Software, node: NodeView) -> Software:
    """What a node says now outranks the record."""
    if not site.with_install:
        return site
    section = rollout_section(site.root)
    known = _parse(site, node.reading(section)) if node.has(section) else {}
    oldest = {}
    for name, spec in site.compute.items():
        if spec.install and spec.driver:
            seen = {n: target.driver for n in spec.nodes for target in node.observe([n])}
            drivers = filter(None, (seen.get(n) or known.get(n) for n in spec.nodes))
            oldest[name] = min([spec.driver, *drivers], key=version_key)
    return site.with_drivers(oldest)


@dataclass(frozen=True)
class OldestDrivers:
    site: Software
    writer: Callable[[], Node]

    def update(self, seen: Mapping[str, str | None]) -> None:
        """`seen` has some nodes' drivers: empty where none is loaded, and None where unknown."""
        site, node, section = self.site, self.writer(), rollout_section(self.site.root)
        known = _parse(site, node.read([section], fresh=True)[section.name])
        known |= {name: driver for name, driver in seen.items() if driver is not None}
        drivers: dict[str, str] = {}
        for spec in (spec for spec in site.compute.values() if spec.install):
            oldest = min(filter(None, map(known.get, spec.nodes)), key=version_key, default="")
            # A node that is off is taken to be as old as the oldest of its class.
            found = {name: known.get(name, oldest if name in seen else "") for name in spec.nodes}
            drivers |= {name: has for name, has in found.items() if has not in ("", spec.driver)}
        path, text = f"{site.root}/{_RECORD}", json.dumps({"schema": 1, "drivers": drivers})
        write = f"umask 002; echo {shlex.quote(text)} >{path}.$$ && mv -f {path}.$$ {path}"
        node.run(write if drivers else f"rm -f {path}")


def _parse(site: Software, reading: Reading) -> dict[str, str]:
    try:
        return _Record.model_validate_json(reading.text).drivers if reading.text.strip() else {}
    except ValidationError:
        raise GpuprovError(
            f"{site.root}/{_RECORD} is not a record of schema 1. Is this gpuprov older than it?"
        ) from None
