"""The answer for one env on one class."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from gpuprov.hardware.versions import series, version_key

Verdict = Literal["works", "degraded", "fails", "unknown"]

WORST_FIRST: tuple[Verdict, ...] = ("fails", "unknown", "degraded", "works")


@dataclass(frozen=True)
class Hold:
    """A package that causes a problem, and any version constraint that may fix it."""

    package: str
    specifier: str = ""
    variant: str = ""
    """The part of PyTorch's own index to look in, such as `cu126`."""
    cause: str = ""
    """Holds with one cause are alternatives."""

    def __str__(self) -> str:
        return f"{self.package} {self.specifier} {self.variant}".rstrip()

    @classmethod
    def older_than(cls, package: str, version: str | None) -> "Hold":
        if not version or not version_key(version):
            return cls(package)
        # Patch releases are built alike, except where a package has no others.
        step = version.partition("+")[0] if series(version) == "0.0" else series(version)
        return cls(package, f"<{step}")


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    reason: str
    fix: str = ""
    edit: str = ""
    """A change to the env file's pins. It joins `fix` unless a lock's advice replaces it."""
    holds: tuple[Hold, ...] = field(default=(), compare=False)
    no_code_for: tuple[str, ...] = field(default=(), compare=False)
    """The GPUs that the binaries lack code for."""
    examined: str = field(default="", compare=False)
    unexamined: tuple[str, ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        return f"{self.verdict}. {self.reason} {self.fix}".rstrip()

    def blaming(self, *holds: Hold) -> "Result":
        holds = tuple(replace(hold, cause=self.reason) for hold in holds)
        return replace(self, holds=holds) if self.verdict in ("fails", "degraded") else self

    def downgraded(self) -> "Result":
        """One severity level lower, for a fault in something optional."""
        return replace(self, verdict="degraded") if self.verdict == "fails" else self


def worst(results: Iterable[Result]) -> Result:
    """The worst verdict, with every reason for it. No results at all mean that nothing is wrong."""
    found = list(results)
    verdict = WORST_FIRST[min((WORST_FIRST.index(r.verdict) for r in found), default=-1)]
    chosen = [result for result in found if result.verdict == verdict]
    holds = [hold for result in chosen for hold in result.holds]
    if not all(result.holds for result in chosen):
        holds = []  # no choice of packages fixes one of the causes
    return Result(
        verdict,
        joined(result.reason for result in chosen),
        joined(result.fix for result in chosen),
        joined(result.edit for result in chosen),
        tuple(dict.fromkeys(holds)),
        tuple(gpu for result in chosen for gpu in result.no_code_for),
    )


def joined(texts: Iterable[str]) -> str:
    """Each sentence once."""
    sentences = (sentence for text in texts for sentence in re.split(r"(?<=\.) ", text))
    return " ".join(dict.fromkeys(filter(None, sentences)))


def listed(names: Iterable[str], most: int = 4) -> str:
    """`a, b and 3 more`."""
    found = list(dict.fromkeys(names))
    if len(found) > most:
        found[most - 1 :] = [f"{len(found) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(found[:-1]), *found[-1:]]))
