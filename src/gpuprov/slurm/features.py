"""Slurm's --constraint expressions."""

import re
from collections.abc import Collection, Iterator


def may_satisfy(constraint: str, features: Collection[str]) -> bool:
    """Whether a node can be part of such a job. With a count, as in `a*2`, any node can."""
    if re.search(r"[*!]", constraint):
        return True
    return _evaluate(iter(re.findall(r"[&,|()\[\]]|[^&,|()\[\]\s]+", constraint)), features)


def all_of(*constraints: str | None) -> str | None:
    parts = list(dict.fromkeys(filter(None, constraints)))
    if len(parts) < 2:
        return next(iter(parts), None)
    # Parentheses do not nest. Slurm reads from left to right, so the first part needs none.
    parts.sort(key=lambda part: not ("|" in part and "(" in part))
    return "&".join(
        f"({part})" if "|" in part and not re.search(r"[\[(]", part) else part for part in parts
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
