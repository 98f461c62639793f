"""The answer for one env on one class."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["works", "degraded", "fails", "unknown"]

_WORST_FIRST: tuple[Verdict, ...] = ("fails", "unknown", "degraded", "works")


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    reason: str
    fix: str = ""

    def __str__(self) -> str:
        return f"{self.verdict}. {self.reason} {self.fix}".rstrip()


def worst(results: Iterable[Result]) -> Result:
    """The worst verdict, with every reason for it. No results at all mean that nothing is wrong."""
    found = list(results)
    verdict = _WORST_FIRST[min((_WORST_FIRST.index(r.verdict) for r in found), default=-1)]
    chosen = [result for result in found if result.verdict == verdict]
    return Result(
        verdict, _joined(result.reason for result in chosen), _joined(r.fix for r in chosen)
    )


def _joined(sentences: Iterable[str]) -> str:
    return " ".join(dict.fromkeys(filter(None, sentences)))
