"""The lock that an env had before it, or its architecture, was renamed."""

import shutil
from contextlib import suppress
from pathlib import Path

from gpuprov.envs.lock import lock_path, read_lock
from gpuprov.envs.request import EnvRequest
from gpuprov.envs.targets import is_same_hardware
from gpuprov.errors import InputError

_SUFFIXES = (".binaries.json", ".inspected.json", ".lock")


def earlier_lock(request: EnvRequest) -> Path | None:
    """For an env with no lock: one that no env owns, of the same hardware and name or specs."""
    site = request.site
    if request.lock_path.exists():
        return None
    owned = {lock_path(site, name, arch) for arch in site.archs for name in site.envs_on(arch)}
    likeness = {}
    for path in sorted(set(site.locks.glob("*.lock")) - owned):
        name, _, arch = path.stem.rpartition("_")
        with suppress(InputError):
            if (lock := read_lock(path)) and is_same_hardware(lock.target, request.target):
                same = lock.inputs == request.inputs, name == request.name
                if any(same):
                    likeness[path] = *same, arch == request.arch, path.stat().st_mtime
    return max(likeness, key=likeness.__getitem__, default=None)


def copy_earlier_lock(request: EnvRequest) -> None:
    if earlier := earlier_lock(request):
        for suffix in _SUFFIXES:
            with suppress(FileNotFoundError):
                shutil.copyfile(earlier.with_suffix(suffix), request.lock_path.with_suffix(suffix))
