"""The programs that a lab runs: this machine's, or else Debian's, unpacked into a cache."""

import os
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from gpuprov.errors import GpuprovError
from gpuprov.lab import apt
from gpuprov.lab.folder import locked
from gpuprov.lab.software import digest

USR = Path("/usr")

# Each package, and the file under /usr that shows it is there.
_PACKAGES = {
    "openssh-client": "bin/ssh",
    "openssh-server": "sbin/sshd",
    "curl": "bin/curl",
    "zsh": "bin/zsh",
    "sudo": "bin/sudo",
    "acl": "bin/setfacl",
    "quota": "sbin/setquota",
    "lmod": "share/lmod/lmod/libexec/lmod",
    "munge": "sbin/munged",
    "slurm-client": "bin/sbatch",
    "slurmctld": "sbin/slurmctld",
    "slurmd": "sbin/slurmd",
}
BASIC = ("openssh-client", "openssh-server", "curl", "zsh")
SLURM = ("munge", "slurm-client", "slurmctld", "slurmd")

# Each of these is fetched apart from the others, since few labs need it.
RPM = {
    "dnf": "bin/dnf",
    "dnf-plugins-core": "lib/python3/dist-packages/dnf-plugins/versionlock.py",
    "rpm": "bin/rpmbuild",
    "createrepo-c": "bin/createrepo_c",
}
MARIADB = {"mariadb-server-core": "sbin/mariadbd", "mariadb-client-core": "bin/my_print_defaults"}
SLURMDBD = {"slurmdbd": "sbin/slurmdbd"}
PATCHELF = {"patchelf": "bin/patchelf"}


def provide(
    needed: Iterable[str],
    cache: Path,
    say: Callable[[str], None],
    among: Mapping[str, str] = _PACKAGES,
) -> Path | None:
    """A tree to lay over /usr, if this machine lacks any of the packages needed."""
    missing = [name for name, proof in among.items() if not (USR / proof).exists()]
    if not (lacking := [name for name in missing if name in set(needed)]):
        return None
    system = Path("/etc/os-release").read_text() + os.uname().machine
    tree = cache / f"debian-1-{digest(system, missing)}"
    with locked(cache / "debian.lock"):
        if tree.exists():
            return tree
        if not apt.is_available():
            raise GpuprovError(
                f"the lab needs {', '.join(lacking)}, and has no apt-get to fetch them with. "
                "Install them with this system's package manager."
            )
        say(f"Fetching {', '.join(missing)} into {cache}")
        with tempfile.TemporaryDirectory(dir=cache) as work:
            apt.Apt(Path(work), ", ".join(missing)).unpack(missing).rename(tree)
    return tree


def command(program: str, fetched: Path | None) -> list[str]:
    """How to run a program outside the nodes."""
    if fetched is None or (USR / "bin" / program).exists():
        return [str(USR / "bin" / program)]
    libraries = ":".join(map(str, fetched.glob("lib/*-linux-*")))
    return ["env", f"LD_LIBRARY_PATH={libraries}", str(fetched / "bin" / program)]
