"""Where things are under a site's root."""

from dataclasses import dataclass
from pathlib import Path

FORMAT = 1
"""The version of this layout and of every record in it."""


@dataclass(frozen=True)
class EnvPaths:
    root: Path
    label: str
    """NAME_ARCH"""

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

    def prefix(self, number: int) -> Path:
        return self.folder / str(number)

    def own(self, number: int) -> Path:
        """gpuprov's files within a generation."""
        return self.prefix(number) / ".gpuprov"

    def record(self, number: int) -> Path:
        return self.own(number) / "generation.json"

    def build(self, number: int) -> Path:
        return self.builds / str(number)
