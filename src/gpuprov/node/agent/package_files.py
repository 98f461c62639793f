"""Which package each of an env's libraries and programs belongs to."""

import csv
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_LIBRARY = re.compile(r"\.so(\.[\w.]+)?$")
_PROGRAM = re.compile(r"bin[^/]*/[^/]+")
_METADATA = re.compile(r"site-packages/([^/-]+)-[^/]*-info(/|$)")


@dataclass(frozen=True)
class Package:
    names: tuple[str, ...]
    """Conda's name first, where it has one, and then pip's."""
    libraries: list[str]
    programs: list[str]
    """What lies in a bin folder, scripts included."""


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def packages_in(prefix: Path, site_packages: Path, module_packages: Path) -> Iterator[Package]:
    """From the installers' lists, as walking an env is slow on a shared filesystem."""
    for path in sorted(prefix.glob("conda-meta/*.json")):
        record = json.loads(path.read_bytes())
        files = record.get("files", [])
        pip_names = [match[1] for file in files if (match := _METADATA.search(file))]
        yield _package([record["name"], *pip_names], prefix, files)
    inside = os.path.relpath(site_packages, prefix.resolve())
    for path in sorted(site_packages.glob("*.dist-info/RECORD")):
        installer = path.with_name("INSTALLER")
        if not installer.exists() or installer.read_text().strip() != "conda":
            rows = csv.reader(path.read_text(errors="replace").splitlines())
            files = [os.path.normpath(f"{inside}/{row[0]}") for row in rows if row]
            yield _package([path.parent.name.partition("-")[0]], prefix, files)
    for link in sorted(module_packages.glob("*")):
        found = [str(file.relative_to(module_packages)) for file in (link, *link.rglob("*.so*"))]
        yield _package([link.name], module_packages, found)


def _package(names: list[str], root: Path, files: list[str]) -> Package:
    return Package(
        tuple(dict.fromkeys(map(canonical, names))),
        [os.path.join(root, file) for file in files if _LIBRARY.search(file)],
        [os.path.join(root, file) for file in files if _PROGRAM.fullmatch(file)],
    )
