"""apt and dnf, as far as a driver needs them. pyinfra's operations make the install commands."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gpuprov.node import script
from gpuprov.resources.driver.as_root import RootShell
from gpuprov.resources.driver.packages import Package

_WAIT_FOR_LOCK = "-o DPkg::Lock::Timeout=600"


def _patient(command: str) -> str:
    """For the commands that give up at once while unattended-upgrades has the lock."""
    return f"sh -c {shlex.quote(script(Path(__file__).with_name('patient.sh'), command=command))}"


@dataclass(frozen=True)
class Manager(ABC):
    root: RootShell

    @abstractmethod
    def refresh(self) -> None: ...

    @abstractmethod
    def offers(self, names: Sequence[str]) -> list[Package]:
        """All their versions in the repositories, the newest first."""

    @abstractmethod
    def install(self, wanted: Sequence[Package | str], remove: Sequence[str] = ()) -> None: ...

    @abstractmethod
    def hold(self, names: Sequence[str], held: bool) -> None: ...

    @abstractmethod
    def rebuild_initramfs(self) -> None: ...

    def _script(self, operation: str, **arguments: object) -> str:
        with self.root.node.operation_scripts() as script_of:
            return script_of(operation, **arguments)


class Apt(Manager):
    def refresh(self) -> None:
        """One dead source stops nothing, nor does a broken package that is to be replaced."""
        self.root.detached(
            *(f"{_patient(c)} || :" for c in ("dpkg --configure -a", self._script("apt.update")))
        )

    def offers(self, names: Sequence[str]) -> list[Package]:
        lines = self.root.run(shlex.join(["apt-cache", "madison", *names]))
        rows = re.findall(r"(?m)^ *([^\s:]+)\S* \| *(\S+) \| .*Packages$", "\n".join(lines))
        return [Package(name, version) for name, version in rows]

    def install(self, wanted: Sequence[Package | str], remove: Sequence[str] = ()) -> None:
        """In one transaction, since apt finds no way between some branches by itself."""
        names = [p if isinstance(p, str) else f"{p.name}={p.version}" for p in wanted]
        command = self._script(
            "apt.packages",
            packages=[*names, *(f"{name}-" for name in remove)],
            no_recommends=True,
            allow_downgrades=True,
            extra_install_args=f"--allow-change-held-packages {_WAIT_FOR_LOCK}",
        )
        self.root.detached(command)

    def hold(self, names: Sequence[str], held: bool) -> None:
        if names:
            self.root.detached(
                _patient(shlex.join(["apt-mark", "hold" if held else "unhold", *names]))
            )

    def rebuild_initramfs(self) -> None:
        self.root.detached("! command -v update-initramfs || update-initramfs -u -k all")


class Dnf(Manager):
    def refresh(self) -> None:
        self.root.detached("dnf -q clean expire-cache")

    def offers(self, names: Sequence[str]) -> list[Package]:
        query = ["dnf", "-q", "-y", "--disableplugin=versionlock", "list", "--showduplicates"]
        lines = self.root.run(f"{shlex.join([*query, *names])} || :", 900)
        rows = re.findall(r"(?m)^(\S+)\.(?!src\s)\w+\s+(\d\S*-\S+)\s+[^@\s]", "\n".join(lines))
        return [Package(name, version) for name, version in reversed(rows)]

    def install(self, wanted: Sequence[Package | str], remove: Sequence[str] = ()) -> None:
        """dnf replaces what conflicts by itself, so the rest is removed afterwards."""
        names = [p if isinstance(p, str) else f"{p.name}-{p.version}" for p in wanted]
        # dkms would otherwise bring in a part of the newest kernel.
        options = "--allowerasing --nobest --setopt=install_weak_deps=False"
        options += " --exclude='kernel,kernel-core,kernel-*-core,kernel-modules*'"
        self.root.detached(self._script("dnf.packages", packages=names, extra_install_args=options))
        if remove:
            removal = {"present": False, "extra_uninstall_args": "--noautoremove"}
            self.root.detached(self._script("dnf.packages", packages=list(remove), **removal))

    def hold(self, names: Sequence[str], held: bool) -> None:
        if names:
            command = f"dnf -q -y versionlock {{}} {shlex.join(names)}"
            add = [command.format("add")] if held else []
            self.root.detached(f"{command.format('delete')} || :", *add)

    def rebuild_initramfs(self) -> None:
        self.root.detached("! command -v dracut || dracut --force --regenerate-all")
