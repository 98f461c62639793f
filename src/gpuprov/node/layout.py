"""Where things are under a site's root."""

from dataclasses import dataclass
from pathlib import Path

FORMAT = 1
"""The version of this layout and of every record in it."""

EARLIER_ARCHS = "state/earlier-archs"
"""For each renamed architecture, a file of its earlier names, the latest first."""


@dataclass(frozen=True)
class EnvPaths:
    root: Path
    label: str
    """NAME_ARCH"""

    @property
    def name(self) -> str:
        return self.label.rpartition("_")[0]

    @property
    def arch(self) -> str:
        return self.label.rpartition("_")[2]

    @property
    def link(self) -> Path:
        return self.root / "envs" / self.label

    @property
    def folder(self) -> Path:
        return self.root / "generations" / self.label

    @property
    def builds(self) -> Path:
        return self.folder / "builds"

    @property
    def history(self) -> Path:
        return self.folder / "history.json"

    @property
    def hold(self) -> Path:
        return self.folder / "hold.json"

    @property
    def state(self) -> Path:
        return self.folder / "state.json"

    @property
    def candidate(self) -> Path:
        return self.folder / "next"

    def origin(self, number: int) -> tuple["EnvPaths", int]:
        """Where a generation was built. After a rename, that is under the env's earlier label."""
        prefix = self.prefix(number)
        target = prefix.readlink() if prefix.is_symlink() else prefix
        return EnvPaths(self.root, target.parent.name), int(target.name)

    def leases(self, number: int) -> Path:
        paths, number = self.origin(number)
        return paths.folder / "leases" / str(number)

    def is_usable(self, number: int) -> bool:
        """Finished, and still at the path that it was built for, which activate.sh starts with."""
        try:
            with (self.own(number) / "activate.sh").open(encoding="utf-8") as script:
                prefix = Path(script.readline().partition("=")[2].strip("'\n"))
            is_whole = self.record(number).exists() and (prefix / "bin" / "python").exists()
            return is_whole and prefix.samefile(self.prefix(number))
        except OSError:
            return False

    def prefix(self, number: int) -> Path:
        return self.folder / str(number)

    def own(self, number: int) -> Path:
        """gpuprov's files within a generation."""
        return self.prefix(number) / ".gpuprov"

    def record(self, number: int) -> Path:
        return self.own(number) / "generation.json"

    def build(self, number: int) -> Path:
        return self.builds / str(number)


def linked_number(link: Path) -> int | None:
    """The generation that an env's link, or its candidate's, leads to."""
    return int(link.readlink().name) if link.is_symlink() else None


def earlier_archs(root: Path, arch: str) -> list[str]:
    path = root / EARLIER_ARCHS / arch
    return path.read_text().split() if path.exists() else []
