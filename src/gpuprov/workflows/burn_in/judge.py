"""Whether a figure is slow: against like hardware, its own history, and the site's floor."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import median_high

from gpuprov.findings import Finding, Measurement, Outcome, Passed, Severity, Unchecked
from gpuprov.hardware.measures import SPEEDS
from gpuprov.report.figures import figure
from gpuprov.site import Site

MIN_PEERS = 3

_BASES = {
    "peers": "as on its peers",
    "history": "as in its own history",
    "floor": "the site's floor",
}
_LOOK_AT_GPU = "Look at its clocks, power limit and cooling. If those are right, replace it."
_LOOK_AT_LINK = "Look at its PCIe link and NVLinks (`nvidia-smi topo -m`), and reseat it."
_LOOK_AT_NODE = "Look at the node's links and cables, and run a job there with NCCL_DEBUG=INFO."


def kind(m: Measurement) -> Hashable:
    """Figures of one kind should be equal."""
    return m.class_name, m.model, m.measure, (m.gpu, m.peer) if SPEEDS[m.measure].is_link else None


def _source(m: Measurement) -> Hashable:
    return kind(m), m.node, m.gpu, m.uuid


class Standards:
    def __init__(
        self, site: Site, baselines: Sequence[Measurement], figures: Iterable[Measurement]
    ) -> None:
        """GPUs that are not in this burn-in count as peers by their baselines."""
        self._site = site
        self._usual = {_source(m): m.value for m in baselines}
        latest = {(kind(m), m.node, m.gpu): m.value for m in (*baselines, *figures)}
        values = defaultdict(list)
        for (of_kind, _, _), value in latest.items():
            values[of_kind].append(value)
        self.typical = {k: median_high(v) for k, v in values.items() if len(v) >= MIN_PEERS}

    def judged(self, m: Measurement) -> Measurement:
        """With the strictest standard, or with the floor if it falls below that."""
        limits = self._site.compute[m.class_name].burn_in
        share = 1 - max(SPEEDS[m.measure].tolerance or 0, limits.tolerance) / 100
        standards = [
            (share, replace(m, basis="peers", expected=self.typical.get(kind(m)))),
            (share, replace(m, basis="history", expected=self._usual.get(_source(m)))),
            (1, replace(m, basis="floor", expected=limits.floors.get(m.measure))),
        ]
        if not (bars := [(part * s.expected, s) for part, s in standards if s.expected]):
            return m
        lowest, judged = max(bars, key=lambda b: (b[1].basis == "floor" and m.value < b[0], b[0]))
        return replace(judged, verdict="slow" if m.value < lowest else "passed")


def confirmed(
    standards: Standards,
    figures: Sequence[Measurement],
    measure_again: Callable[[list[str]], Iterable[Measurement]],
) -> Iterator[Outcome | Measurement]:
    """A suspect is named only if it is slow in a second measurement of its node too."""
    judged = list(map(standards.judged, figures))
    suspects = list(dict.fromkeys(m.node for m in judged if m.verdict == "slow"))
    second = {_source(m): m for m in (measure_again(suspects) if suspects else ())}
    for m in judged:
        if m.verdict != "slow":
            yield from outcomes(m)
        elif again := second.get(_source(m)):
            yield from outcomes(standards.judged(replace(m, value=max(m.value, again.value))))
        else:
            yield from unconfirmed(m)


def outcomes(m: Measurement) -> Iterator[Outcome | Measurement]:
    yield m
    nodes, check, measure = (m.node,), f"burn-in.{m.measure}", SPEEDS[m.measure]
    if m.verdict == "unjudged":
        reason = "measured but not judged: there are too few peers, no history and no floor"
        yield Unchecked(nodes, check, reason)
    elif m.verdict == "passed":
        yield Passed(nodes, check)
    else:
        fix = _LOOK_AT_NODE if m.gpu is None else _LOOK_AT_LINK if measure.is_link else _LOOK_AT_GPU
        if m.basis == "history":
            fix += " If the change is meant, add --reset-history."
        severity: Severity = "error" if m.basis == "floor" else "warning"
        yield Finding(nodes, check, severity, _expected(m), _actual(m), fix)


def unconfirmed(m: Measurement) -> Iterator[Outcome | Measurement]:
    yield m
    reason = f"{_actual(m)} (expected {_expected(m)}), but it could not be measured again"
    yield Unchecked((m.node,), f"burn-in.{m.measure}", reason)


def gpu_name(number: int, bus: str, model: str) -> str:
    return f"GPU {number} at {bus} ({model})"


def _actual(m: Measurement) -> str:
    measure = SPEEDS[m.measure]
    who = m.model if m.gpu is None else gpu_name(m.gpu, m.bus or "", m.model)
    title = measure.title if m.peer is None else f"copies to GPU {m.peer}"
    short = 100 * (1 - m.value / (m.expected or m.value))
    return f"{who}: {title} at {figure(m.value)} {measure.unit}, {short:.0f}% slow"


def _expected(m: Measurement) -> str:
    assert m.expected
    assert m.basis
    return f"{figure(m.expected)} {SPEEDS[m.measure].unit}, {_BASES[m.basis]}"
