"""The tables of `quota` and `lfs quota`, with or without readable units."""

import re
from dataclasses import dataclass

_VALUE = re.compile(r"\[?(\d{1,20}(?:\.\d{1,9})?)([KMGTPE]?)\*?\]?\*?", re.ASCII | re.IGNORECASE)


@dataclass(frozen=True)
class Allowance:
    """KiB, or files. A limit of zero is none."""

    used: int
    soft: int
    hard: int

    @property
    def limit(self) -> int:
        """The one that is met first."""
        return self.soft or self.hard


@dataclass(frozen=True)
class Quota:
    filesystem: str
    space: Allowance
    files: Allowance
    accurate: bool
    """False where Lustre could not ask all its servers."""

    @property
    def limits(self) -> tuple[int, int, int, int]:
        return self.space.soft, self.space.hard, self.files.soft, self.files.hard


def parse_quotas(text: str) -> list[Quota]:
    # A long name has a line to itself.
    unwrapped = re.sub(r"(?m)^[ \t]*(\S+)[ \t]*\n(?=[ \t]+\[?\d)", r"\1 ", text)
    return [quota for line in unwrapped.splitlines() if (quota := _row(line.split()))]


def _row(words: list[str]) -> Quota | None:
    if not 7 <= len(words) <= 9:
        return None
    # lfs always fills the two grace columns. quota leaves one blank unless its clock is running.
    cells = words[1:4] + words[5:8] if len(words) == 9 else words[1:]
    values = [match for cell in cells if (match := _VALUE.fullmatch(cell))]
    if len(values) != 6:
        return None
    space = (_scaled(value, 1024, "KMGTPE".find(value[2].upper() or "K")) for value in values[:3])
    files = (_scaled(value, 1000, " KMGTPE".find(value[2].upper() or " ")) for value in values[3:])
    accurate = not any("[" in cell for cell in cells)
    return Quota(words[0], Allowance(*space), Allowance(*files), accurate)


def _scaled(value: re.Match[str], base: int, power: int) -> int:
    whole, _, fraction = value[1].partition(".")
    return int(int(whole + fraction) * base**power // 10 ** len(fraction))
