"""The newest solution that runs on some classes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpuprov.compatibility.builds import FRAMEWORK_PACKAGES
from gpuprov.compatibility.contents import read_contents
from gpuprov.compatibility.matrix import Targets, check_classes
from gpuprov.compatibility.verdicts import Hold, Result, worst
from gpuprov.envs.examination import Examination
from gpuprov.envs.lock import Lock
from gpuprov.envs.locking import solve
from gpuprov.envs.pip_files import index_answers
from gpuprov.envs.request import EnvRequest, Limits
from gpuprov.envs.requirements import requirement_name
from gpuprov.envs.solve_conda import UnsolvableError
from gpuprov.errors import redact
from gpuprov.solving.examining import Examiner

_RANKS = {"fails": 0, "degraded": 1, "unknown": 2, "works": 2}


@dataclass(frozen=True)
class Attempt:
    lock: Lock
    examination: Examination | None
    results: Mapping[str, Result]
    """By class."""
    holds: Sequence[Hold] = ()
    reasons: Mapping[str, str] = field(default_factory=dict)
    """By package: what was wrong with the last release of it that was passed over."""

    @property
    def result(self) -> Result:
        return worst(self.results.values())

    @property
    def rank(self) -> int:
        return _RANKS[self.result.verdict]


@dataclass
class Search:
    request: EnvRequest
    targets: Targets
    """The classes that the solution must run on."""
    examiner: Examiner | None
    earlier: Lock | None
    update: Collection[str] = ()
    max_steps: int = 20
    """Each may have to download a release."""
    _index_is_down: bool = False

    def run(self, start: Lock, examination: Examination | None = None) -> Attempt:
        """If nothing better is found, `start` itself."""
        first = best = current = self.judge_tables_first(start, examination)
        if self.request.spec.foreign_lock:
            return self.examined(first)
        tried = [start.versions()]
        while current.rank < _RANKS["works"] and len(tried) <= self.max_steps:
            steps = self._steps_from(current, first.lock)
            if not (step := next((s for s in steps if s[1].versions() not in tried), None)):
                break
            hold, lock = step
            tried.append(lock.versions())
            self._log(f"trying {hold}")
            judged = self.judge_tables_first(lock)
            if _uses_gpu(current) and judged.examination and not _uses_gpu(judged):
                break  # it would pass only by leaving the GPU out
            causes = ((n, each.cause) for n, r in current.results.items() for each in r.holds)
            where = next(name for name, cause in causes if cause == hold.cause)
            reasons = {**current.reasons, hold.package: f"on {where}, {hold.cause}"}
            current = replace(judged, holds=[*current.holds, hold], reasons=reasons)
            best = current if current.rank > best.rank else best
            if self.examiner:
                self.examiner.keep_only(best.lock, current.lock)
        return self.examined(best)

    def judge(self, lock: Lock, examination: Examination | None) -> Attempt:
        contents = read_contents(self.request, lock, examination)
        return Attempt(lock, examination, check_classes(contents, self.targets, self.targets))

    def judge_tables_first(self, lock: Lock, examination: Examination | None = None) -> Attempt:
        """The tables are asked first, which spares the download of what they rule out."""
        attempt = self.judge(lock, examination)
        result = attempt.result
        is_ruled_out = result.verdict == "fails" and any(hold.specifier for hold in result.holds)
        return attempt if is_ruled_out else self.examined(attempt)

    def examined(self, attempt: Attempt) -> Attempt:
        if attempt.examination or not self.examiner:
            return attempt
        if not (examination := self.examiner.examine(self.request, attempt.lock)):
            self.examiner = None
        results = self.judge(attempt.lock, examination).results
        return replace(attempt, examination=examination, results=results)

    def _steps_from(self, attempt: Attempt, first: Lock) -> Iterator[tuple[Hold, Lock]]:
        """Works on one cause at a time, and gives up if any cause has no possible fix."""
        options: dict[str, list[Hold]] = {hold.cause: [] for hold in attempt.result.holds}
        for hold in (*attempt.result.holds, *_patch_steps(attempt)):
            options[hold.cause] += [hold] if self._may_try(hold, attempt) else []
        if not options or not all(options.values()):
            return
        # A package that the env file names comes first, since its dependencies move with it.
        leading = {*self.request.spec.names, *FRAMEWORK_PACKAGES}
        for hold in min(options.values(), key=lambda holds: holds[0].package not in leading):
            if not (hold.variant and self._index_is_down):
                limits = _limits([*attempt.holds, hold], attempt.lock, first)
                try:
                    yield hold, solve(self.request, self.earlier, self.update, limits)
                except UnsolvableError:
                    if hold.variant and not index_answers(self.request, hold.variant):
                        self._index_is_down = True
                        index = redact(str(self.request.site.network.pytorch_url))
                        self._log(f"{index} does not answer, so it is left out")

    def _log(self, message: str) -> None:
        if self.examiner:
            self.examiner.log(message)

    def _may_try(self, hold: Hold, attempt: Attempt) -> bool:
        name, before = hold.package, self.earlier and self.earlier.version_of(hold.package)
        is_kept = name not in self.update and before == attempt.lock.version_of(name)
        # A pin that runs is not moved unasked.
        if not hold.specifier or (attempt.result.verdict == "degraded" and is_kept):
            return False
        lines = (text for text in self.request.spec.pip if requirement_name(text) == name)
        asked = (each for text in lines for each in Requirement(text).specifier)
        pins = [each.version for each in asked if each.operator == "==" and "*" not in each.version]
        return all(SpecifierSet(hold.specifier).contains(pin, prereleases=True) for pin in pins)


def _patch_steps(attempt: Attempt) -> Iterator[Hold]:
    """Older patch releases, in case the env file allows no older minor release."""
    for hold in attempt.result.holds:
        version = attempt.lock.version_of(hold.package)
        if hold.specifier and hold.specifier == Hold.older_than(hold.package, version).specifier:
            yield replace(hold, specifier=f"<{(version or '').partition('+')[0]}")


def _limits(holds: Sequence[Hold], lock: Lock, first: Lock) -> Limits:
    wheels = {package.name for package in (*first.pip, *lock.pip)}
    for_pip = [hold for hold in holds if hold.package in wheels]
    return Limits(
        conda=[f"{hold.package} {hold.specifier}" for hold in holds if hold not in for_pip],
        pip=[f"{hold.package}{hold.specifier}" for hold in for_pip],
        variant=next((h.variant for h in reversed(for_pip) if h.package == "torch"), None),
        # Left alone, uv steps back as far as a source archive with no requirements, and builds it.
        only_binary=sorted(package.name for package in first.pip if not package.url),
    )


def _uses_gpu(attempt: Attempt) -> bool:
    return bool(attempt.examination and any(part.gpu for part in attempt.examination.parts))
