"""The programs that a lab runs: this machine's, or else Debian's, unpacked into a cache."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from gpuprov.errors import GpuprovError
from gpuprov.lab.folder import link, locked, write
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
RPM = {
    "dnf": "bin/dnf",
    "dnf-plugins-core": "lib/python3/dist-packages/dnf-plugins/versionlock.py",
    "rpm": "bin/rpmbuild",
    "createrepo-c": "bin/createrepo_c",
}
"""Fetched apart from the others, since few labs need them."""
SLURM = ("munge", "slurm-client", "slurmctld", "slurmd")

# The machine's own sources and proxies, but none of its state or hooks.
_APT_CONF = """\
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Dir::State::Lists "{work}/lists";
Dir::Cache "{work}";
Dir::Log "{work}";
Debug::NoLocking "true";
APT::Sandbox::User "root";
APT::Install-Recommends "false";
"""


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
        if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
            raise GpuprovError(
                f"the lab needs {', '.join(lacking)}, and has no apt-get to fetch them with. "
                "Install them with this system's package manager."
            )
        say(f"Fetching {', '.join(missing)} into {cache}")
        with tempfile.TemporaryDirectory(dir=cache) as work:
            _fetch(missing, Path(work)).rename(tree)
    return tree


def command(program: str, fetched: Path | None) -> list[str]:
    """How to run one of OpenSSH's clients outside the nodes."""
    if fetched is None or (USR / "bin" / program).exists():
        return [str(USR / "bin" / program)]
    libraries = ":".join(map(str, fetched.glob("lib/*-linux-*")))
    return ["env", f"LD_LIBRARY_PATH={libraries}", str(fetched / "bin" / program)]


def _fetch(packages: list[str], work: Path) -> Path:
    def run(*words: str | Path) -> str:
        environment = os.environ | {"LC_ALL": "C"}
        done = subprocess.run(words, cwd=work, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise GpuprovError(f"could not fetch {', '.join(packages)}:", done.stderr.strip())
        return done.stdout

    for part in ("lists/partial", "archives/partial"):
        (work / part).mkdir(parents=True)
    write(work / "apt.conf", _APT_CONF.format(work=work))
    apt = ("apt-get", "-c", work / "apt.conf")
    run(*apt, "update")
    with_dependencies = re.findall(r"^Inst (\S+)", run(*apt, "-s", "install", *packages), re.M)
    run(*apt, "download", *with_dependencies or packages)
    for archive in work.glob("*.deb"):
        run("dpkg-deb", "-x", archive, work / "tree")
    return _as_installed(work / "tree")


def _as_installed(tree: Path) -> Path:
    """Do what a merged /usr and update-alternatives would, and leave nothing setuid."""
    usr = tree / "usr"
    for name in ("bin", "sbin", "lib"):
        if (tree / name).is_dir():
            subprocess.run(["cp", "-a", tree / name, usr], check=True)
    for program in usr.glob("sbin/*-wlm"):
        link(program.with_name(program.name.removesuffix("-wlm")), program.name)
    subprocess.run(["chmod", "-R", "ug-s", usr], check=True)
    return usr
