"""Times and sizes in Slurm's notation."""

import math
import re


def minutes(time: str) -> int:
    """From M, M:S, H:M:S, D-H, D-H:M or D-H:M:S, rounded up."""
    days, dash, clock = time.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    units = (3600, 60, 1) if dash or len(parts) == 3 else (60, 1)
    seconds = sum(part * unit for part, unit in zip(parts, units, strict=False))
    return int(days or 0) * 1440 + math.ceil(seconds / 60)


def mebibytes(size: str) -> int:
    """A size is in MiB, unless K, M, G or T follows."""
    number, unit = re.findall(r"([0-9.]+) ?([KMGT]?)", size.upper())[0]
    return math.ceil(float(number) * 1024.0 ** ("KMGT".index(unit or "M") - 1))


def format_size(mib: int) -> str:
    return f"{mib}M" if mib % 1024 else f"{mib // 1024}G"
