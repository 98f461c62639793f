"""What is installed in a conda env or a venv, by its own records."""

import base64
import io
import json
import re
import tarfile
import tempfile
from dataclasses import dataclass, field
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from rattler import PrefixRecord

from gpuprov.envs.downloads import local_path
from gpuprov.envs.project import CondaFile
from gpuprov.envs.requirements import parse_requirement
from gpuprov.envs.spec import conda_name
from gpuprov.errors import InputError, RemoteError
from gpuprov.hardware.versions import series
from gpuprov.node import script
from gpuprov.resources import Node

_SECONDS = 600


@dataclass(frozen=True)
class Distribution:
    name: str
    version: str
    requires: frozenset[str]
    """Without those of its extras."""
    origin: dict[str, Any]
    """Its direct_url.json, which only a package from outside the indexes has."""


@dataclass
class Installed:
    python: str = ""
    conda: dict[str, PrefixRecord] = field(default_factory=dict)
    pip: list[Distribution] = field(default_factory=list)
    editable: list[str] = field(default_factory=list)
    """Folders on the cluster."""
    sees_system: bool = False
    """A venv that also imports its base Python's packages."""

    @property
    def conda_files(self) -> tuple[CondaFile, ...]:
        return tuple(
            CondaFile(
                r.url,
                r.sha256.hex() if r.sha256 else None,
                r.md5.hex() if r.md5 else None,
                r.size or 0,
            )
            for r in self.conda.values()
        )

    @property
    def asked_of_conda(self) -> list[PrefixRecord]:
        """Those that nothing else brings."""
        needed = {conda_name(each) for record in self.conda.values() for each in record.depends}
        return [record for name, record in self.conda.items() if name not in needed | {"python"}]

    @property
    def asked_of_pip(self) -> list[Distribution]:
        needed = {name for each in self.pip for name in each.requires}
        return [each for each in self.pip if each.origin or each.name not in needed]


def read_installed(node: Node, prefix: str) -> Installed:
    try:
        lines = node.run(script(Path(__file__).with_name("metadata.sh"), prefix=prefix), _SECONDS)
    except RemoteError as error:
        raise InputError(f"{node.name}: {error}") from None
    with tempfile.TemporaryDirectory() as name:
        with tarfile.open(fileobj=io.BytesIO(base64.b64decode("".join(lines)))) as archive:
            archive.extractall(name, filter="data")
        return _parse(Path(name), prefix)


def _parse(copy: Path, prefix: str) -> Installed:
    found = Installed()
    for path in sorted(copy.glob("conda-meta/*.json")):
        try:
            record = PrefixRecord.from_path(path)
        except OSError as error:
            raise InputError(f"{prefix}/conda-meta/{path.name} is damaged: {error}") from None
        found.conda[record.name.normalized] = record
    if "python" in found.conda:
        found.python = str(found.conda["python"].version)
    elif (config := copy / "pyvenv.cfg").exists():
        text = config.read_text(errors="replace")
        version = re.search(r"^version(?:_info)? *= *(\d+\.\d+(\.\d+)?)", text, re.MULTILINE)
        found.python = version[1] if version else ""
        found.sees_system = bool(re.search(r"(?i)include-system-site-packages *= *true", text))
    if not found.python:
        raise InputError(f"{prefix} has no Python, which gpuprov needs to test an env")
    files = (file for record in found.conda.values() for file in record.files)
    condas = {part for file in files for part in file.parts if part.endswith("-info")}
    for path in sorted(copy.glob(f"lib/python{series(found.python)}/site-packages/*")):
        if path.suffix == ".egg-link":
            found.editable.append(path.read_text(errors="replace").partition("\n")[0])
        elif path.name not in condas:
            _add_distribution(found, PathDistribution(path), f"{prefix}/{path.relative_to(copy)}")
    return found


def _add_distribution(found: Installed, package: PathDistribution, place: str) -> None:
    try:
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        name, version = package.metadata["Name"], package.metadata["Version"]
        if not (name and version and isinstance(origin, dict)):
            raise ValueError("it has no name or no version")
    except ValueError as error:
        raise InputError(f"{place} is damaged: {error}") from None
    if origin.get("dir_info", {}).get("editable"):
        found.editable.append(str(local_path(origin["url"])))
        return
    parsed = filter(None, map(parse_requirement, package.requires or ()))
    requires = frozenset(canonicalize_name(r.name) for r in parsed if "extra" not in str(r.marker))
    found.pip.append(Distribution(canonicalize_name(name), version, requires, origin))
