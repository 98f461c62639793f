"""Choosing the Python of a project that only limits it: the newest that compiles the least."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from packaging.specifiers import SpecifierSet

from gpuprov.envs.lock import Lock
from gpuprov.envs.solve_conda import UnsolvableError
from gpuprov.envs.solve_pip import InconclusiveError, IndexUnreachableError
from gpuprov.hardware.versions import series, version_key

_OLDEST_UNASKED = (3, 8)


def choose_python(
    limits: str,
    offered: Iterable[str],
    compiled_on: Callable[[str], Collection[str]],
    earlier: Lock | None,
) -> str:
    """A conda spec. `compiled_on` solves for a Python, and names the packages without a wheel."""
    releases = _by_series(limits, offered)
    kept = series(earlier.python) if earlier else None
    built_before = {source.name for source in earlier.sources} if earlier else set()
    counts: dict[str, int] = {}
    failures: defaultdict[str, list[str]] = defaultdict(list)
    failure = UnsolvableError
    for minor in sorted(releases, key=lambda each: (each == kept, version_key(each)), reverse=True):
        try:
            compiled = set(compiled_on(releases[minor][-1]))
        except IndexUnreachableError:
            raise
        except UnsolvableError as error:
            failures[str(error)].append(minor)
            failure = InconclusiveError if isinstance(error, InconclusiveError) else failure
            continue
        counts[minor] = len(compiled - built_before if minor == kept else compiled)
        if not counts[minor]:
            break
    if not counts:
        common = sorted(failures.items(), key=lambda each: -len(each[1]))[:2]
        raise failure(*(f"On Python {', '.join(on)}: {cause}" for cause, on in common))
    best = releases[min(counts, key=lambda minor: counts[minor])]
    return f"python >={best[0]},<={best[-1]}"


def _by_series(limits: str, offered: Iterable[str]) -> dict[str, list[str]]:
    """The releases that the limits allow, oldest first."""
    final = {version for version in offered if version.replace(".", "").isdigit()}
    allowed = sorted(SpecifierSet(limits).filter(final), key=version_key)
    if not allowed:
        raise UnsolvableError(f"the conda channels have no Python {limits}")
    releases: dict[str, list[str]] = {}
    for version in [v for v in allowed if version_key(v) >= _OLDEST_UNASKED] or allowed:
        releases.setdefault(series(version), []).append(version)
    return releases
