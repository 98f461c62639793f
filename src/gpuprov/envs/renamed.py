"""The lock that an env had before it, or its architecture, was renamed."""

import shutil
from contextlib import suppress
from pathlib import Path

from gpuprov.envs.lock import read_lock
from gpuprov.envs.request import EnvRequest
from gpuprov.envs.targets import is_same_hardware
from gpuprov.errors import InputError
from gpuprov.site import Software

_SUFFIXES = (".binaries.json", ".inspected.json", ".lock")


def earlier_lock(request: EnvRequest) -> Path | None:
    """For an env with no lock: one that no env owns, of the same hardware and name or specs."""
    if request.lock_path.exists():
        return None
    likeness = {}
    for path in _unowned_locks(request.site):
        name, _, arch = path.stem.rpartition("_")
        with suppress(InputError):
            if (lock := read_lock(path)) and is_same_hardware(lock.target, request.target):
                same = lock.inputs == request.inputs, name == request.name
                if any(same):
                    likeness[path] = *same, arch == request.arch, path.stat().st_mtime
    return max(likeness, key=likeness.__getitem__, default=None)


def _unowned_locks(site: Software) -> list[Path]:
    def is_owned(path: Path) -> bool:
        name, _, arch = path.stem.rpartition("_")
        return arch in site.archs and site.offers(name, arch)

    return sorted(path for path in site.locks.glob("*.lock") if not is_owned(path))


def copy_earlier_lock(request: EnvRequest) -> None:
    if earlier := earlier_lock(request):
        for suffix in _SUFFIXES:
            with suppress(FileNotFoundError):
                shutil.copyfile(earlier.with_suffix(suffix), request.lock_path.with_suffix(suffix))
