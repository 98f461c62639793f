"""Debian's packages, fetched by apt and unpacked. Nothing is installed."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from gpuprov.errors import GpuprovError
from gpuprov.lab.folder import link, write

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"

# The machine's own sources and proxies, but none of its state or hooks.
_CONF = """\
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
_OTHER_SUITE = """\
#clear APT::Default-Release;
Dir::Etc::SourceList "{work}/sources.list";
Dir::Etc::SourceParts "-";
Dir::Etc::Preferences "-";
Dir::Etc::PreferencesParts "-";
Dir::State::Status "/dev/null";
APT::Update::Error-Mode "any";
APT::Get::AllowUnauthenticated "false";
Acquire::AllowInsecureRepositories "false";
"""


def is_available() -> bool:
    return bool(shutil.which("apt-get") and shutil.which("dpkg-deb"))


class Apt:
    """An apt that keeps all it writes in `work`. Errors say that it was to fetch `what`."""

    def __init__(self, work: Path, what: str) -> None:
        self._work = work
        self._what = what
        for part in ("lists/partial", "archives/partial"):
            (work / part).mkdir(parents=True)
        self._update(_CONF)

    def use_suite(self, suite: str) -> None:
        """Take another release from this machine's Debian mirror, as if nothing were installed."""
        official = ("Origin: Debian", "Label: Debian")
        mirrors = self._apt_get("indextargets", "--format", "$(REPO_URI)", *official).split()
        if not mirrors:
            raise GpuprovError(f"{self._what} comes from Debian, and apt has no source of Debian's")
        source = f"deb [signed-by={_KEYRING}] {mirrors[0]} {suite} main\n"
        write(self._work / "sources.list", source)
        self._update(_CONF + _OTHER_SUITE)

    def unpack(self, packages: Sequence[str]) -> Path:
        """A /usr with the packages, and those of their dependencies that are not installed."""
        plan = self._apt_get("--simulate", "install", *packages)
        self._apt_get("download", *re.findall(r"^Inst (\S+)", plan, re.MULTILINE) or packages)
        for archive in self._work.glob("*.deb"):
            self._run("dpkg-deb", "-x", archive, self._work / "tree")
        return _as_installed(self._work / "tree")

    def _update(self, conf: str) -> None:
        write(self._work / "apt.conf", conf.format(work=self._work))
        self._apt_get("update")

    def _apt_get(self, *arguments: str) -> str:
        return self._run("apt-get", "-c", self._work / "apt.conf", *arguments)

    def _run(self, *words: str | Path) -> str:
        env = os.environ | {"LC_ALL": "C"}
        done = subprocess.run(words, cwd=self._work, env=env, capture_output=True, text=True)
        if done.returncode:
            raise GpuprovError(f"could not fetch {self._what}:", done.stderr.strip())
        return done.stdout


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
