"""Hashes the published envs against conda's and pip's records. It runs alone, and writes nothing.

python -I -B hashes.py ROOT prints one JSON line for each env.
"""

import base64
import csv
import hashlib
import json
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from os.path import normpath
from pathlib import Path

_SHOWN = 5
_METADATA = re.compile(r"/site-packages/([^/-]+)-[^/]*\.(?:dist|egg)-info(?:/|$)")

Hashes = dict[Path, set[str]]
"""Several packages may ship one path, and any of them may have won."""

_by_inode: dict[tuple[int, int], str] = {}


def sha256(path: Path) -> str | None:
    """Envs share most files through hard links, so each is read once."""
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    inode = status.st_dev, status.st_ino
    if inode not in _by_inode and path.is_file():
        with path.open("rb") as file:
            _by_inode[inode] = hashlib.file_digest(file, "sha256").hexdigest()
    return _by_inode.get(inode)


def conda_packages(prefix: Path, site_packages: Path) -> Iterator[dict[Path, str]]:
    noarch = {"site-packages": site_packages, "python-scripts": prefix / "bin"}
    for record in prefix.glob("conda-meta/*.json"):
        files = {}
        for entry in json.loads(record.read_bytes()).get("paths_data", {}).get("paths", []):
            top, _, rest = entry["_path"].partition("/")
            # The first is the hash after the prefix was written into the file.
            digest = entry.get("sha256_in_prefix") or entry.get("sha256")
            if digest and entry.get("path_type") not in ("softlink", "directory"):
                files[noarch[top] / rest if top in noarch else prefix / entry["_path"]] = digest
        yield files


def wheel_files(record: Path) -> Iterator[tuple[Path, str]]:
    for name, digest, *_ in filter(None, csv.reader(record.read_text("utf-8").splitlines())):
        if digest.startswith("sha256="):
            path = Path(normpath(record.parents[1] / name))
            yield path, base64.urlsafe_b64decode(digest.removeprefix("sha256=") + "==").hex()


def distributions(*paths: Path) -> set[str]:
    found = (_METADATA.search(str(path)) for path in paths)
    return {re.sub(r"[_.]+", "_", match[1]).lower() for match in found if match}


def recorded(prefix: Path) -> Hashes:
    site_packages = next(prefix.glob("lib/python[0-9]*/site-packages")).resolve()
    packages = list(conda_packages(prefix, site_packages))
    from_conda = {pair for files in packages for pair in files.items()}
    # Conda's packages carry RECORD files too, which do not know of conda's own changes.
    records = site_packages.glob("*.dist-info/RECORD")
    wheels = [record for record in records if (record, sha256(record)) not in from_conda]
    replaced = distributions(*wheels)
    hashes: Hashes = defaultdict(set)
    kept = (files.items() for files in packages if replaced.isdisjoint(distributions(*files)))
    for pairs in (*kept, *map(wheel_files, wheels)):
        for path, digest in pairs:
            if path.suffix != ".pyc":
                hashes[path].add(digest)
    return hashes


def examine(prefix: Path) -> dict[str, object]:
    try:
        hashes = recorded(prefix)
        changed = sorted(path for path, digests in hashes.items() if sha256(path) not in digests)
    except (OSError, ValueError, KeyError, AttributeError, StopIteration, csv.Error) as error:
        return {"problem": f"{type(error).__name__}: {error}"}
    shown = [str(path).removeprefix(f"{prefix}/") for path in changed[:_SHOWN]]
    return {"files": len(hashes), "changed": len(changed), "paths": shown}


def main(root: str) -> None:
    for link in sorted(Path(root).glob("envs/*")):
        print(json.dumps({"env": link.name, **examine(link.resolve())}), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
