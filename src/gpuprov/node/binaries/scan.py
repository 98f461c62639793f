"""Finding the binaries in a file, a wheel or a folder."""

import os
import re
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from .binary import MAGIC_SIZE, MAGICS, inspect_binary
from .inspection import Inspection

# Libraries and programs, by name: opening each of an env's files is slow on a shared filesystem.
_LOADABLE = re.compile(r"[^.]+(\.\d[^.]*)*|.+\.(so(\.\d[^.]*)*|bin|exe)")
# Neither runs on the node: a compiler's copy of the C library, and libraries to link against.
_NEVER_LOADED = {"sysroot", "stubs", "__pycache__"}


def inspect_path(path: str | Path) -> Inspection:
    """A binary, a wheel or a folder, with binaries named from there. OSError if it is missing."""
    path = Path(path)
    if stat.S_ISDIR(path.stat().st_mode):
        return inspect_files((file, os.path.relpath(file, path)) for file in files_under([path]))
    if path.is_file() and path.suffix in (".whl", ".zip"):
        return Inspection.merged(list(_inspect_wheel(path)))
    return inspect_files([(str(path), path.name)])


def is_loadable(path: str) -> bool:
    """Whether a path within a package may be that of a library or a program."""
    *folders, name = path.split("/")
    return bool(_LOADABLE.fullmatch(name)) and _NEVER_LOADED.isdisjoint(folders)


def files_under(paths: Iterable[str | Path]) -> Iterator[str]:
    """Libraries and programs among these files and in these folders."""
    for path in paths:
        if not os.path.isdir(path) and _LOADABLE.fullmatch(os.path.basename(path)):
            yield str(path)
        for folder, folders, files in os.walk(path):
            folders[:] = sorted(set(folders) - _NEVER_LOADED)
            yield from (f"{folder}/{name}" for name in sorted(files) if _LOADABLE.fullmatch(name))


def inspect_files(files: Iterable[tuple[str, str]]) -> Inspection:
    """Files, each with the name to report. One with several links counts once."""
    seen = set()
    found = []
    for file, name in files:
        try:
            status = os.stat(file)
            if stat.S_ISREG(status.st_mode) and (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))
                with open(file, "rb", buffering=0) as stream:
                    found.append(inspect_binary(stream.fileno(), name))
        except FileNotFoundError:
            continue  # a dangling link
        except OSError as error:
            found.append(Inspection(unread={name: error.strerror or str(error)}))
    return Inspection.merged(found)


def _inspect_wheel(path: Path) -> Iterator[Inspection]:
    try:
        with zipfile.ZipFile(path) as wheel:
            for name in wheel.namelist():
                if _LOADABLE.fullmatch(os.path.basename(name)):
                    yield _inspect_member(wheel, name)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        yield Inspection(unread={path.name: f"it is no readable wheel: {error}"})


def _inspect_member(wheel: zipfile.ZipFile, name: str) -> Inspection:
    with wheel.open(name) as member:
        head = member.read(MAGIC_SIZE)
        if not head.startswith(MAGICS):
            return Inspection()
        # Each backward seek in a zip member would inflate it again from its start.
        with tempfile.TemporaryFile() as copy:
            copy.write(head)
            shutil.copyfileobj(member, copy)
            copy.flush()
            return inspect_binary(copy.fileno(), name)
