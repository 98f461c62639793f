"""A quota's limits against the wanted ones, and how near its use has come to them."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from gpuprov.findings import Outcome
from gpuprov.resources import Subject
from gpuprov.resources.storage.probe import FilesystemState
from gpuprov.resources.storage.quota_parser import Quota

if TYPE_CHECKING:
    from gpuprov.resources.storage.filesystem import WantedFilesystem


def check_quota(
    node: str, wanted: "WantedFilesystem", key: str, contents: FilesystemState
) -> Iterator[Outcome]:
    letter, _, name = key.partition(":")
    who = f"{'user' if letter == 'u' else 'group'} {name} on {wanted.mount}"
    subject, limits = Subject(node, f"quota of {who}"), wanted.quotas[key].numbers
    expected, found = in_words(limits), contents.quota(key)
    can_set = contents.as_root and wanted.sets_quotas
    cure = f"limit {who} to {expected}", "set_quota", letter, name, *limits

    if not contents.knows(key) and can_set and key in wanted.to_be_made:
        yield subject.remedy(expected, f"{who} has no quota yet", *cure)
    elif not contents.knows(key):
        actual, fix = f"{name} is unknown here, so has no quota", "Correct the name."
        yield (subject.error if can_set else subject.warning)(expected, actual, fix)
    elif isinstance(found, str) and can_set:
        fix = "Install the quota tools, and turn on user and group quotas for the filesystem."
        yield subject.error(expected, f"the quota of {who} cannot be read: {found}", fix)
    elif isinstance(found, str):
        yield subject.unchecked(found)
    else:
        actual = f"{who} has {in_words(found.limits)}"
        if found.limits == limits:
            yield subject.passed()
        elif wanted.sets_quotas:
            yield subject.remedy_if(can_set, expected, actual, *cure)
        else:
            fix = "Ask the site's administrators, or name the filesystem's `server`."
            yield subject.warning(expected, actual, fix)
        if wanted.warn_at:
            yield from _use(Subject(node, f"use of {who}"), who, found, wanted.warn_at)


def _use(subject: Subject, who: str, quota: Quota, warn_at: int) -> Iterator[Outcome]:
    kinds = ((quota.space, size), (quota.files, _count))
    full = [
        f"{words(part.used)} of {words(part.limit)} ({100 * part.used // part.limit}%)"
        for part, words in kinds
        if part.limit and 100 * part.used >= warn_at * part.limit
    ]
    if full:
        actual, fix = f"{who} uses {' and '.join(full)}", "Delete files, or raise the quota."
        yield subject.warning(f"under {warn_at}% of the quota", actual, fix)
    elif not quota.accurate:
        yield subject.unchecked("some of Lustre's servers did not answer")
    else:
        yield subject.passed()


def in_words(limits: tuple[int, int, int, int]) -> str:
    """`20G (soft 18G), 1,000 files`."""

    def pair(soft: int, hard: int, words: Callable[[int], str]) -> str:
        if soft and hard:
            return f"{words(hard)} (soft {words(soft)})"
        return words(hard) if hard else f"soft {words(soft)}" if soft else ""

    both = pair(*limits[:2], size), pair(*limits[2:], _count)
    return ", ".join(filter(None, both)) or "no limit"


def size(kib: int) -> str:
    power = min(max(kib.bit_length() - 1, 0) // 10, 4)
    return f"{kib / 1024**power:.4g}{'KMGTP'[power]}"


def _count(files: int) -> str:
    return f"{files:,} files"
