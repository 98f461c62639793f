"""Slurm's --constraint expressions."""

import re
from collections.abc import Collection, Iterator


def may_satisfy(constraint: str, features: Collection[str]) -> bool:
    """Whether a node can be part of such a job. With a count, as in `a*2`, any node can."""
    if re.search(r"[*!]", constraint):
        return True
    return _evaluate(iter(re.findall(r"[&,|()\[\]]|[^&,|()\[\]\s]+", constraint)), features)


def both(first: str | None, second: str | None) -> str | None:
    if not (first and second):
        return first or second
    return "&".join(
        f"({part})" if "|" in part and not re.search(r"[\[(]", part) else part
        for part in (first, second)
    )


def _evaluate(tokens: Iterator[str], features: Collection[str]) -> bool:
    """From left to right, as Slurm does."""
    result, operator = True, "&"
    for token in tokens:
        if token in (")", "]"):
            break
        if token in ("&", ",", "|"):
            operator = token
            continue
        value = _evaluate(tokens, features) if token in ("(", "[") else token in features
        result = (result or value) if operator == "|" else (result and value)
    return result
