"""Dropping cached packages that no generation needs. Until then, removing one frees little."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gpuprov.node.agent import launch
from gpuprov.node.agent.generations import Generations, numbered, remove_tree
from gpuprov.node.layout import EnvPaths

# What is newer may belong to a deploy that has fetched its files and not yet started its build.
_GRACE_SECONDS = 86400


def sweep(root: Path) -> int | None:
    """How many things went; None while a build is under way. The caller holds the cache's lock."""
    needed: set[str] = set()
    removed = 0
    for paths in (EnvPaths(root, folder.name) for folder in (root / "generations").iterdir()):
        unfinished = Generations(paths).unfinished()  # read first, to miss a build that starts now
        if any(launch.in_progress(paths, number) for number in numbered(paths.builds)[-1:]):
            return None
        for number in unfinished & Generations(paths).unfinished():
            with suppress(OSError):
                remove_tree(paths.prefix(number))
                removed += 1
        for number in Generations(paths).finished():
            with suppress(FileNotFoundError):
                needed.update(_digests(paths.build(number) / "plan.json"))
    replaced = [*root.glob("tools/.replaced.*"), *root.glob("tool/*/.replaced.*")]
    for path in [*_unneeded(root / "cache", needed), *replaced]:
        with suppress(OSError):  # another admin's
            if time.time() - path.stat().st_mtime > _GRACE_SECONDS:
                remove_tree(path) if path.is_dir() else path.unlink()
                removed += 1
    return removed


def _unneeded(cache: Path, needed: set[str]) -> Iterator[Path]:
    yield from (path for path in (cache / "files").iterdir() if path.name not in needed)
    epoch = cache / "unpacked" / "epoch"
    mine = f"{os.getuid()}-{epoch.read_text().strip() if epoch.exists() else 0}"
    yield from (path for path in cache.glob(f"unpacked/{os.getuid()}-*") if path.name != mine)
    unpacked = cache / "unpacked" / mine
    yield from (path for path in unpacked.glob("bytecode/*/*") if path.stat().st_nlink == 1)
    for folder, subfolders, _ in os.walk(unpacked / "conda"):
        if (record := Path(folder, "info", "repodata_record.json")).exists():
            subfolders.clear()
            if needed.isdisjoint(_digests(record)):
                yield Path(folder)


def _digests(path: Path) -> list[str]:
    return re.findall(r"\b[0-9a-f]{16,64}\b", path.read_text())
