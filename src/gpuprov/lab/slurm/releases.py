"""Slurm from another release of Debian, made to run on this one."""

import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from gpuprov.errors import GpuprovError
from gpuprov.lab import apt, programs
from gpuprov.lab.drivers.systems import MACHINE
from gpuprov.lab.folder import locked, remove
from gpuprov.lab.slurm.settings import Release

_SUITES: dict[Release, str] = {"20.11": "bullseye", "22.05": "bookworm", "24.11": "trixie"}
_PACKAGES = ("slurm-client", "slurmctld", "slurmd", "slurmdbd", "liblua5.1-0")
_PROGRAMS = (
    *("bin/sacct", "bin/sacctmgr", "bin/salloc", "bin/sattach", "bin/sbatch", "bin/sbcast"),
    *("bin/scancel", "bin/scontrol", "bin/sdiag", "bin/sinfo", "bin/sprio", "bin/squeue"),
    *("bin/sreport", "bin/srun", "bin/sshare", "bin/sstat", "bin/strigger"),
    *("sbin/slurmctld", "sbin/slurmd", "sbin/slurmdbd", "sbin/slurmstepd"),
)
_SYSTEM_LIBRARIES = f"lib/{MACHINE}-linux-gnu"
_PLUGINS = f"{_SYSTEM_LIBRARIES}/slurm-wlm"
_OWN_PLUGINS = "lib/slurm-plugins"
_OWN_LIBRARIES = "lib/slurm-libraries"


def provide(release: Release, cache: Path, say: Callable[[str], None]) -> Path:
    """A tree to lay over /usr. It brings its own glibc, which nothing but Slurm uses."""
    tree = cache / f"slurm-2-{release}-{MACHINE}"
    with locked(cache / f"{tree.name}.lock"):
        if tree.exists():
            return tree
        if not apt.is_available():
            raise GpuprovError(f"the lab has no apt-get to fetch Slurm {release} with")
        tools = programs.provide(programs.PATCHELF, cache, say, programs.PATCHELF)
        say(f"Fetching Slurm {release} into {cache}")
        with tempfile.TemporaryDirectory(dir=cache) as work:
            source, layer = apt.Apt(Path(work), f"Slurm {release}"), Path(work, "layer")
            source.use_suite(_SUITES[release])
            _take_slurm(source.unpack(_PACKAGES), layer)
            _relink(layer, programs.command("patchelf", tools))
            layer.rename(tree)
    return tree


def _take_slurm(usr: Path, layer: Path) -> None:
    for folder in ("bin", "sbin", _SYSTEM_LIBRARIES):
        (layer / folder).mkdir(parents=True)
    for program in _PROGRAMS:
        shutil.copy(usr / program, layer / program)
    (usr / _PLUGINS).rename(layer / _OWN_PLUGINS)
    # A link hides the plugins of this machine's Slurm, which a folder would be merged with.
    (layer / _PLUGINS).symlink_to(f"../../{_OWN_PLUGINS}")
    (usr / _SYSTEM_LIBRARIES).rename(layer / _OWN_LIBRARIES)
    for unused in ("gconv", "perl", "perl-base"):
        remove(layer / _OWN_LIBRARIES / unused)


def _relink(layer: Path, patchelf: list[str]) -> None:
    def patch(path: Path, *options: str) -> None:
        subprocess.run([*patchelf, *options, path], check=True)

    # Unlike a RUNPATH, a program's RPATH also serves the libraries that it loads.
    search = f"/usr/{_PLUGINS}:/usr/{_OWN_LIBRARIES}"
    loader = next((layer / _OWN_LIBRARIES).glob("ld-linux*")).name
    for program in _PROGRAMS:
        patch(layer / program, "--set-interpreter", f"/usr/{_OWN_LIBRARIES}/{loader}")
        patch(layer / program, "--force-rpath", "--set-rpath", search)
    for plugin in (layer / _PLUGINS).glob("*.so"):
        patch(plugin, "--remove-rpath")
