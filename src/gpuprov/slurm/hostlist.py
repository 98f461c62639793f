"""Slurm's host lists. A large cluster's names, one by one, would not fit in an argument."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby


def ranges(nodes: Iterable[str]) -> list[str]:
    """Such as `gpu[01-04]` and `gpu07`."""
    plain, numbers = [], defaultdict[tuple[str, int], list[int]](list)
    for name in set(nodes):
        if match := re.fullmatch(r"(.*?)([0-9]{1,9})", name):
            numbers[match[1], len(match[2])].append(int(match[2]))
        else:
            plain.append(name)
    found = sorted(plain)
    for (stem, width), each in sorted(numbers.items()):
        for _, run in groupby(enumerate(sorted(each)), lambda pair: pair[1] - pair[0]):
            first, *rest = (f"{number:0{width}}" for _, number in run)
            found.append(f"{stem}[{first}-{rest[-1]}]" if rest else stem + first)
    return found
