"""What the last build found in the packages that come from modules, kept beside the lock."""

import json
from pathlib import Path
from typing import Any

from gpuprov.errors import InputError
from gpuprov.node.atomic import write_atomically
from gpuprov.node.binaries import Inspection
from gpuprov.site import Software

SCHEMA = 1

Evidence = dict[str, dict[str, Any]]
"""By package: its `version`, and the JSON of its inspection."""


def read_evidence(site: Software, env: str, arch: str) -> dict[str, tuple[str, Inspection]]:
    path = _path(site, env, arch)
    if not path.exists():
        return {}
    try:
        stored = json.loads(path.read_bytes())
        if stored["schema"] == SCHEMA:
            entries = stored["packages"].items()
            return {name: (each["version"], Inspection.from_json(each)) for name, each in entries}
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise InputError(
        f"{path}: not an inspection of schema {SCHEMA}. Delete it and deploy, or upgrade gpuprov."
    )


def write_evidence(site: Software, env: str, arch: str, evidence: Evidence) -> None:
    text = json.dumps({"schema": SCHEMA, "packages": evidence}, indent=2, sort_keys=True)
    write_atomically(_path(site, env, arch), text + "\n")


def _path(site: Software, env: str, arch: str) -> Path:
    return site.locks / f"{env}_{arch}.inspected.json"
