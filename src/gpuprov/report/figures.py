"""A burn-in's figures, grouped to show how each class spreads."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from gpuprov.findings import Measurement
from gpuprov.hardware.measures import MEASURES, Measure


def rounded(value: float) -> float:
    return float(f"{value:.4g}")


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Spread:
    measure: Measure
    figures: list[Measurement]
    """The lowest first."""

    @cached_property
    def summary(self) -> tuple[float, float, float]:
        """The lowest, the median and the highest."""
        values = [each.value for each in self.figures]
        return values[0], median(values), values[-1]

    def position(self, value: float, reach: float) -> float:
        """From 0 to 100, with the median at 50. `reach` is the percentage from it to either end."""
        middle = self.summary[1]
        offset = 100 * (value / middle - 1) / reach if middle else 0
        return round(50 + 50 * max(-1, min(1, offset)), 1)


def spreads(figures: Iterable[Measurement]) -> dict[tuple[str, str], list[Spread]]:
    """By class and model."""
    groups: defaultdict[tuple[str, str], defaultdict[str, list[Measurement]]]
    groups = defaultdict(lambda: defaultdict(list))
    for each in figures:
        groups[each.class_name, each.model][each.measure].append(each)
    return {
        key: [
            Spread(measure, sorted(group[name], key=lambda each: each.value))
            for name, measure in MEASURES.items()
            if name in group
        ]
        for key, group in groups.items()
    }
