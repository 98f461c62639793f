"""Finding the bad node from pairs of nodes, in two rounds where most nodes are good.

The first round pairs everyone. The second gives each member of a bad pair a partner that has
passed, so that only a bad node fails twice.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

_MAX_ROUNDS = 4  # The later ones serve an odd node, or follow a job that could not start.

Pair = tuple[str, str]


@dataclass(frozen=True)
class PairResult:
    pair: Pair
    bandwidth: float | None = None
    failure: str = ""
    not_run: str = ""

    def partner_of(self, node: str) -> str:
        return self.pair[self.pair[0] == node]


@dataclass
class PairSearch:
    nodes: Sequence[str]
    is_slow: Callable[[str, float], bool]
    """Whether a bandwidth is too low for this node."""
    rounds: int = 0
    _results: dict[str, list[PairResult]] = field(default_factory=dict)

    def next_round(self) -> list[Pair]:
        """Empty when the search is over."""
        waiting = [node for node in self.nodes if self._needs_another(node)]
        good = sorted(filter(self.is_good, self.nodes), key=lambda node: -(self.best(node) or 0))
        pairs = []
        while waiting and self.rounds < _MAX_ROUNDS:
            node = waiting.pop(0)
            met = {result.partner_of(node) for result in self.results(node)}
            others = [*good, *waiting]
            if others:
                partner = next((other for other in others if other not in met), others[0])
                (good if partner in good else waiting).remove(partner)
                pairs.append((node, partner))
        return pairs

    def record(self, results: Sequence[PairResult]) -> None:
        self.rounds += 1
        for result in results:
            for node in result.pair:
                self._results.setdefault(node, []).append(result)

    def results(self, node: str) -> list[PairResult]:
        return self._results.get(node, [])

    def tries(self, node: str) -> list[PairResult]:
        return [result for result in self.results(node) if not result.not_run]

    def best(self, node: str) -> float | None:
        return max((r.bandwidth for r in self.results(node) if r.bandwidth), default=None)

    def is_good(self, node: str) -> bool:
        best = self.best(node)
        return best is not None and not self.is_slow(node, best)

    def has_met_a_good_node(self, node: str) -> bool:
        return any(self.is_good(result.partner_of(node)) for result in self.tries(node))

    def _needs_another(self, node: str) -> bool:
        if self.is_good(node) or len(self.results(node)) - len(self.tries(node)) > 1:
            return False
        could_meet_one = not self.has_met_a_good_node(node) and any(map(self.is_good, self.nodes))
        return len(self.tries(node)) < 2 or could_meet_one
