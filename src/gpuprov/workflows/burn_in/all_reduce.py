"""All-reduces in the site's own env: within each node, and then between pairs of nodes."""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from gpuprov.findings import Finding, Measurement, Outcome, Severity, Unchecked
from gpuprov.hardware.measures import BETWEEN_NODES, WITHIN_NODE
from gpuprov.node import script
from gpuprov.node.burn_in import all_reduce_program
from gpuprov.node.burn_in.all_reduce import seconds_for
from gpuprov.node.burn_in.protocol import GRACE_SECONDS, Group, RankResult, answers
from gpuprov.probe.parts import search
from gpuprov.report.figures import rounded
from gpuprov.resources.gpus.computation import chosen_envs
from gpuprov.resources.gpus.computation_probe import SECONDS_PER_ENV
from gpuprov.resources.profiles.probe import bash_section
from gpuprov.site import Site
from gpuprov.site.nodes import fold
from gpuprov.workflows.burn_in.history import History
from gpuprov.workflows.burn_in.judge import Standards, confirmed, kind, outcomes, unconfirmed
from gpuprov.workflows.burn_in.pairs import Pair, PairResult, PairSearch
from gpuprov.workflows.burn_in.runner import Output, Runner, Task

_CHECK = "burn-in.all-reduce"
_PORTS = range(20000, 30000)  # Below those that the kernel gives to clients.
_DEBUG = "Run a job there with NCCL_DEBUG=INFO, and look at the node's links and firewall."

Result = Outcome | Measurement


@dataclass(frozen=True)
class Member:
    """A node that has done an all-reduce by itself."""

    host: str
    env: str
    setting: str
    """`nccl in train, 4 ranks a node`."""


@dataclass
class AllReduce:
    site: Site
    runner: Runner
    history: History
    only: Sequence[str]
    """The envs to choose from, if not all."""
    _members: dict[str, Member] = field(default_factory=dict)

    def run(
        self, nodes: Sequence[str], with_gpus: Collection[str], unfit: Collection[str]
    ) -> Iterator[Result]:
        ready = []
        for node in nodes:
            if node in unfit:
                yield Unchecked((node,), _CHECK, "not all its GPUs passed the stress test")
            elif not self._envs(node):
                yield Unchecked((node,), _CHECK, "its class has no env, and so no PyTorch")
            else:
                ready.append(node)
        yield from self._within(ready, with_gpus)
        groups = defaultdict(list)
        for node, member in self._members.items():
            groups[self.site.class_of[node], member.setting].append(node)
        for (class_name, _), group in groups.items():
            if len(group) > 1:
                yield from self._between(group)
            elif len(self.site.compute[class_name].nodes) > 1:
                reason = "no other node of its class is ready to pair with it"
                yield Unchecked(tuple(group), f"burn-in.{BETWEEN_NODES}", reason)

    def _within(self, nodes: Sequence[str], with_gpus: Collection[str]) -> Iterator[Result]:
        found: list[Outcome] = []

        def measure(nodes: Sequence[str]) -> list[Measurement]:
            tasks = [self._task({node: ""}, self._envs(node)) for node in nodes]
            outputs, figures = self.runner.run(tasks, "All-reduce within nodes"), []
            for node in nodes:
                found.extend(self._admit(node, outputs[node], node in with_gpus))
                results = answers(RankResult, outputs[node].lines)
                figures += [
                    self._figure(node, WITHIN_NODE, r.bandwidth) for r in results if r.bandwidth
                ]
            return figures

        figures = measure(nodes)
        standards = Standards(self.site, self.history.baselines(), figures)
        yield from confirmed(standards, figures, measure)
        yield from found

    def _admit(self, node: str, output: Output, has_gpus: bool) -> Iterator[Outcome]:
        nodes, env = (node,), search(r"^@env (\S+)", "\n".join(output.lines))
        self._members.pop(node, None)
        if reason := _why_not_run(output):
            yield Unchecked(nodes, _CHECK, reason)
        elif not env:
            said = f" {output.last_words}" if len(output.lines) > 1 else ""
            yield Unchecked(nodes, _CHECK, f"found no env with PyTorch.{said}")
        elif failure := _failure(output):
            actual, check = f"an all-reduce in {env} failed: {failure}", f"burn-in.{WITHIN_NODE}"
            yield Finding(nodes, check, "error", "exact sums", actual, _DEBUG)
        else:
            [result] = answers(RankResult, output.lines)
            ranks = f"{result.ranks} rank{'s' * (result.ranks > 1)} a node"
            self._members[node] = Member(result.host, env, f"{result.backend} in {env}, {ranks}")
            if has_gpus and result.backend != "nccl":
                yield Unchecked(nodes, _CHECK, f"PyTorch in {env} finds no GPU, so it ran on CPUs")

    def _between(self, nodes: Sequence[str]) -> Iterator[Result]:
        standards = Standards(self.site, self.history.baselines(), [])

        def judged(node: str, bandwidth: float) -> Measurement:
            return standards.judged(self._figure(node, BETWEEN_NODES, bandwidth))

        pairs = PairSearch(nodes, lambda node, value: judged(node, value).verdict == "slow")
        while planned := pairs.next_round():
            pairs.record(results := self._round(planned, pairs.rounds + 1))
            values = sorted(result.bandwidth for result in results if result.bandwidth)
            if pairs.rounds == 1 and len(values) > 1:
                # The upper quartile, as each bad node spoils a pair.
                figure = self._figure(nodes[0], BETWEEN_NODES, values[len(values) * 3 // 4])
                standards.typical[kind(figure)] = figure.value
        for node in nodes:
            if (best := pairs.best(node)) is None:
                yield _never_passed(pairs, node)
            elif pairs.is_good(node) or len(pairs.tries(node)) > 1:
                yield from outcomes(judged(node, best))
            else:
                yield from unconfirmed(judged(node, best))
        yield from _bad_pairs_of_good_nodes(pairs)

    def _round(self, pairs: Sequence[Pair], number: int) -> list[PairResult]:
        tasks = [
            self._task(
                {node: self._members[node].host for node in pair}, [self._members[pair[0]].env]
            )
            for pair in pairs
        ]
        outputs = self.runner.run(tasks, f"All-reduce between nodes, round {number}")
        return [_pair_result(pair, [outputs[node] for node in pair]) for pair in pairs]

    def _task(self, hosts: dict[str, str], envs: Sequence[str]) -> Task:
        # A drained node's partner may have to queue.
        group = Group(hosts, secrets.choice(_PORTS), GRACE_SECONDS + self.runner.wait)
        variables = {"root": self.site.root, "envs": " ".join(envs)}
        text = script("burn_in/all_reduce.sh", all_reduce=all_reduce_program(group), **variables)
        return Task(
            tuple(hosts),
            bash_section("", text).script,
            SECONDS_PER_ENV + seconds_for(group),
            SECONDS_PER_ENV,
        )

    def _envs(self, node: str) -> list[str]:
        return list(chosen_envs(self.site, self.site.class_of[node], self.only))

    def _figure(self, node: str, measure: str, bandwidth: float) -> Measurement:
        setting = self._members[node].setting
        return Measurement(node, self.site.class_of[node], measure, rounded(bandwidth), setting)


def _why_not_run(output: Output) -> str | None:
    return output.not_run or next((r.skipped for r in answers(RankResult, output.lines)), None)


def _failure(output: Output) -> str:
    results = answers(RankResult, output.lines)
    return results[0].failure if results else output.last_words


def _pair_result(pair: Pair, outputs: Sequence[Output]) -> PairResult:
    if reason := next(filter(None, map(_why_not_run, outputs)), None):
        return PairResult(pair, not_run=reason)
    if failures := dict.fromkeys(filter(None, map(_failure, outputs))):
        return PairResult(pair, failure="; ".join(failures))
    return PairResult(pair, min(answers(RankResult, o.lines)[0].bandwidth or 0 for o in outputs))


def _never_passed(pairs: PairSearch, node: str) -> Outcome:
    check, tries = f"burn-in.{BETWEEN_NODES}", pairs.tries(node)
    if not tries:
        reasons = [result.not_run for result in pairs.results(node)]
        return Unchecked(
            (node,), check, reasons[-1] if reasons else "no node was free to pair with"
        )
    partners, failure = fold(result.partner_of(node) for result in tries), tries[-1].failure
    if len(tries) == 1:
        reason = f"it failed with {partners}, and could not be tried again: {failure}"
        return Unchecked((node,), check, reason)
    if pairs.has_met_a_good_node(node):
        actual = f"an all-reduce fails with {partners}, which pass with other nodes: {failure}"
    else:
        actual = f"an all-reduce fails between these nodes, so none can be singled out: {failure}"
    return Finding((node,), check, "error", "exact sums", actual, _DEBUG)


def _bad_pairs_of_good_nodes(pairs: PairSearch) -> Iterator[Finding]:
    """Each passed with another partner, which leaves the path between them, or chance."""
    for result in dict.fromkeys(r for node in pairs.nodes for r in pairs.tries(node)):
        is_slow = result.bandwidth and all(pairs.is_slow(n, result.bandwidth) for n in result.pair)
        if (result.failure or is_slow) and all(map(pairs.is_good, result.pair)):
            severity: Severity = "warning" if result.failure else "info"
            how = f"failed: {result.failure}" if result.failure else "was slow"
            actual = (
                f"each passed with another node, but the all-reduce of {fold(result.pair)} {how}"
            )
            fix = "Run it again with --limit. If it stays so, look at the switches between them."
            yield Finding(result.pair, "burn-in.pair", severity, "", actual, fix)
