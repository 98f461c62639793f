"""What was found in one or more binaries, and its JSON form."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from .code import GpuCode, Unit, in_order, numbers

SCHEMA = 1
_NEEDS = ("glibc", "glibcxx", "cxxabi", "cpu", "cuda_runtime")


@dataclass(frozen=True)
class Inspection:
    code: Mapping[str, GpuCode] = field(default_factory=dict)
    """The GPU code in each binary that has any."""
    glibc: str | None = None
    glibcxx: str | None = None
    cxxabi: str | None = None
    cpu: str | None = None
    """The declared x86-64 level, by archspec's name."""
    cuda_runtime: str | None = None
    """The version in the name of the CUDA runtime library that is linked: `12`, `11.0`."""
    binaries: int = 0
    unread: Mapping[str, str] = field(default_factory=dict)
    """Binaries that could not be read, each with the reason."""

    @classmethod
    def merged(cls, parts: Sequence["Inspection"]) -> "Inspection":
        """All of the code, and the highest of each need."""
        needs: dict[str, Any] = {need: newest(map(attrgetter(need), parts)) for need in _NEEDS}
        return cls(
            code={name: code for part in parts for name, code in part.code.items()},
            binaries=sum(part.binaries for part in parts),
            unread={name: why for part in parts for name, why in part.unread.items()},
            **needs,
        )

    @property
    def all_code(self) -> GpuCode:
        units: Counter[Unit] = Counter()
        for code in self.code.values():
            units.update(code.units)
        return GpuCode(dict(units), newest(code.ptx_cuda for code in self.code.values()))

    def to_json(self) -> dict[str, Any]:
        counts = self.all_code.counts
        return {
            "schema": SCHEMA,
            "cuda": {"cubin": _starting(counts, "sm_"), "ptx": _starting(counts, "compute_")},
            "rocm": {"targets": _starting(counts, "gfx", "amdgcn")},
            **{need: getattr(self, need) for need in _NEEDS},
            "binaries": self.binaries,
            "code": {name: _code_to_json(code) for name, code in sorted(self.code.items())},
            "unread": dict(self.unread),
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Inspection":
        """Raises ValueError for what `to_json` did not write. Other keys are ignored."""
        if data.get("schema") != SCHEMA:
            raise ValueError(f"expected an inspection of schema {SCHEMA}")
        try:
            return cls(
                code={name: _code_from_json(code) for name, code in data["code"].items()},
                binaries=data["binaries"],
                unread=data["unread"],
                **{need: data[need] for need in _NEEDS},
            )
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"the inspection is incomplete: {error!r}") from None


def newest(versions: Iterable[str | None]) -> str | None:
    return max(filter(None, versions), key=numbers, default=None)


def _starting(targets: Iterable[str], *prefixes: str) -> list[str]:
    return [target for target in targets if target.startswith(prefixes)]


def _code_to_json(code: GpuCode) -> dict[str, Any]:
    units = sorted((-count, in_order(unit)) for unit, count in code.units.items())
    return {
        "built_for": code.main_targets,
        "ptx_cuda": code.ptx_cuda,
        "zstd": code.zstd,
        "units": [{"count": -count, "targets": targets} for count, targets in units],
    }


def _code_from_json(data: Mapping[str, Any]) -> GpuCode:
    units = {frozenset(unit["targets"]): int(unit["count"]) for unit in data["units"]}
    return GpuCode(units, data["ptx_cuda"], data.get("zstd", False))
