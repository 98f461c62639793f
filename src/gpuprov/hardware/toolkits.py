"""CUDA and ROCm releases: the GPUs, compilers and drivers that each goes with."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from gpuprov.hardware.gpu import Vendor


@dataclass(frozen=True)
class Runtime:
    """What a build computes with. A version may be the major alone, or unknown."""

    kind: Literal["cpu", "cuda", "rocm"]
    version: str | None = None

    @property
    def vendor(self) -> Vendor | None:
        return None if self.kind == "cpu" else "nvidia" if self.kind == "cuda" else "amd"

    def __str__(self) -> str:
        name = {"cpu": "CPU", "cuda": "CUDA", "rocm": "ROCm"}[self.kind]
        return f"{name} {self.version}" if self.version else name


@dataclass(frozen=True)
class GpuRange:
    oldest: str
    newest: str
    lacks: tuple[str, ...] = ()

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "GpuRange":
        return cls(row["oldest"], row["newest"], tuple(row.get("lacks", ())))

    def has_dropped(self, gpu: str) -> bool:
        return capability(gpu) < capability(self.oldest)

    def predates(self, gpu: str) -> bool:
        return capability(gpu) > capability(self.newest) or gpu in self.lacks

    def covers(self, gpu: str) -> bool:
        return not self.has_dropped(gpu) and not self.predates(gpu)


@dataclass(frozen=True)
class Toolkit:
    version: str
    gpus: GpuRange
    gcc: int
    """The newest major version that nvcc accepts."""


def cuda_version(runtime: Runtime | None) -> str | None:
    return runtime.version if runtime and runtime.kind == "cuda" else None


def capability(gpu: str) -> int:
    """75, of `sm_75`."""
    return int(gpu.removeprefix("sm_"))
