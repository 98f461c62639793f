"""The stress test of each node's GPUs, and what its answers mean."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gpuprov.findings import Finding, Measurement, Outcome, Passed, Unchecked
from gpuprov.hardware.measures import SPEEDS
from gpuprov.node import script
from gpuprov.node.burn_in import stress_program
from gpuprov.node.burn_in.protocol import GRACE_SECONDS, GpuResult, NoGpus, Order, answers
from gpuprov.node.gpu_use import CLAIMS
from gpuprov.probe.frame import probe_script, read_answers
from gpuprov.probe.state import NodeState
from gpuprov.report.figures import rounded
from gpuprov.resources.gpus.health import HEALTH, check_health
from gpuprov.resources.gpus.health.probe import KERNEL_LOG
from gpuprov.resources.root.bootstrap import tools_folder
from gpuprov.site import Site
from gpuprov.workflows.burn_in.history import History
from gpuprov.workflows.burn_in.judge import Standards, confirmed, gpu_name
from gpuprov.workflows.burn_in.runner import Output, Runner, Task

RESULTS = "burn-in.results"
_STAGES = 7  # Five that can each hang, the other peer copies, and the health checks.
_LOADED = "@loaded"
_REPLACE = "Drain the node and look at dmesg. If it fails again after a reset, replace the GPU."
_UNTESTED = "the burn-in has never been tested on a real AMD GPU"


@dataclass
class StressTest:
    site: Site
    states: Mapping[str, NodeState]
    runner: Runner
    seconds: int
    seed: int
    sound: set[str] = field(default_factory=set)
    """The nodes on which every GPU was idle, and computed correctly."""
    _outcomes: list[Outcome] = field(default_factory=list)
    _digests: defaultdict[tuple[str, str], list[tuple[str, GpuResult]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    def run(self, nodes: Sequence[str], history: History) -> Iterator[Outcome | Measurement]:
        def again(suspects: list[str]) -> Iterator[Measurement]:
            figures = self._measure(suspects, "Measuring suspects again", is_first=False)
            return (m for m in figures if m.measure in SPEEDS)

        figures = self._measure(nodes, "Burning in", is_first=True)
        speeds = [m for m in figures if m.measure in SPEEDS]
        yield from confirmed(Standards(self.site, history.baselines(), speeds), speeds, again)
        yield from (m for m in figures if m.measure not in SPEEDS)
        yield from self._outcomes
        for gpus in self._digests.values():
            for finding in disagreements(gpus):
                self.sound -= set(finding.nodes)
                yield finding

    def gpu_count(self, node: str) -> int:
        state, gpu = self.states.get(node), self.site.compute[self.site.class_of[node]].gpu
        return (gpu and gpu.count) or (len(state.stack().gpus) if state else 0)

    def _measure(self, nodes: Sequence[str], title: str, is_first: bool) -> list[Measurement]:
        figures: list[Measurement] = []
        outputs = self.runner.run(list(map(self._task, nodes)), title)
        for node in nodes:
            gpus, class_name = answers(GpuResult, outputs[node].lines), self.site.class_of[node]
            outcomes = list(self._judge(node, outputs[node], gpus))
            self._outcomes += [o for o in outcomes if is_first or isinstance(o, Finding)]
            measured = [gpu for gpu in gpus if gpu.figures and not gpu.failure]
            figures += [m for gpu in measured for m in _figures(node, class_name, gpu)]
            if is_first:
                self.sound.add(node)
                for gpu in measured:
                    self._digests[class_name, gpu.model].append((node, gpu))
            if any(o.check == RESULTS and not isinstance(o, Passed) for o in outcomes):
                self.sound.discard(node)
        return figures

    def _task(self, node: str) -> Task:
        site, vendor = self.site, self._vendor(node)
        claims = "" if self.runner.submitter else f"{site.root}/{CLAIMS}"
        before, _, after = tools_folder(site.root, "\0").partition("\0")
        program = stress_program(Order(vendor, self.seconds, self.seed, claims))
        stress = script("burn_in/stress.sh", stress=program, tools_before=before, tools_after=after)
        health = f"({probe_script(HEALTH, site.probe_timeout)}\n)"
        steps = [health, f"({stress}\n)", f"echo {_LOADED}", health]
        return Task(
            (node,),
            "\n".join(steps),
            self.seconds + _STAGES * GRACE_SECONDS,
            self.seconds + GRACE_SECONDS,
        )

    def _vendor(self, node: str) -> str:
        state, gpu = self.states.get(node), self.site.compute[self.site.class_of[node]].gpu
        if state and state.stack().gpus:
            return state.stack().gpus[0].vendor
        return (gpu and gpu.vendor) or "nvidia"

    def _judge(self, node: str, output: Output, gpus: Sequence[GpuResult]) -> Iterator[Outcome]:
        nodes = (node,)
        if output.not_run:
            yield Unchecked(nodes, RESULTS, output.not_run)
            return
        [absent] = answers(NoGpus, output.lines) or [NoGpus(output.last_words, is_failure=False)]
        if absent.is_failure:
            fix = "Look at the node's health, and for GPU errors in dmesg."
            yield Finding(nodes, RESULTS, "error", "GPUs that start", absent.reason, fix)
        elif not gpus:
            yield Unchecked(nodes, RESULTS, absent.reason)
        elif len(gpus) < (count := self.gpu_count(node)):
            yield Unchecked(nodes, RESULTS, f"only {len(gpus)} of its {count} GPUs were visible")
        for gpu in gpus:
            yield from _judge_gpu(node, gpu)
        if any(not gpu.skipped for gpu in gpus):
            yield from self._health(node, output.lines)
            if self._vendor(node) == "amd":
                fix = "Confirm its findings with AMD's own tools."
                yield Finding(nodes, "burn-in.amd", "info", "", _UNTESTED, fix)

    def _health(self, node: str, lines: list[str]) -> Iterator[Outcome]:
        """What the health checks find after the load, and did not find before it."""
        check, split = "burn-in.health", lines.index(_LOADED) if _LOADED in lines else len(lines)
        before, after = (
            NodeState(read_answers(HEALTH, part), self.site.hardware)
            for part in (lines[:split], lines[split:])
        )
        known = set(check_health(node, before))
        for each in check_health(node, after):
            if isinstance(each, Finding) and each not in known:
                actual = f"since the burn-in began: {each.actual}"
                yield Finding((node,), check, each.severity, each.expected, actual, each.fix)
        if after.stack().status != "ok":
            yield Unchecked((node,), check, "the GPUs could not be read after the load")
        elif after.stack() is after.nvidia and after.reading(KERNEL_LOG).status != "ok":
            yield Unchecked((node,), check, "this user cannot read the kernel's log, for new Xids")
        else:
            yield Passed((node,), check)


def _judge_gpu(node: str, gpu: GpuResult) -> Iterator[Outcome]:
    nodes, name = (node,), gpu_name(gpu.number, gpu.bus, gpu.model)
    if gpu.failure:
        yield Finding(nodes, RESULTS, "error", "exact results", f"{name}: {gpu.failure}", _REPLACE)
    elif gpu.skipped:
        yield Unchecked(nodes, RESULTS, f"{name}: {gpu.skipped}")
    else:
        yield Passed(nodes, RESULTS)
    if gpu.throttling:
        actual = f"{name} was throttled under load: {', '.join(gpu.throttling)}"
        fix = "Check the node's fans, airflow and power supplies."
        yield Finding(nodes, "burn-in.throttling", "warning", "full speed", actual, fix)


def _figures(node: str, class_name: str, gpu: GpuResult) -> Iterator[Measurement]:
    for measure, value in gpu.figures.items():
        peer = gpu.peer if measure == "to-peer" else None
        identity = gpu.model, gpu.number, gpu.bus, gpu.uuid, peer
        yield Measurement(node, class_name, measure, rounded(value), *identity)


def disagreements(gpus: Iterable[tuple[str, GpuResult]]) -> Iterator[Finding]:
    """Like GPUs were given the same inputs. Without a majority, all of them are named."""
    gpus = list(gpus)
    [(usual, votes)] = Counter(gpu.digest for _, gpu in gpus).most_common(1)
    has_majority = 2 * votes > len(gpus)
    for node, gpu in gpus:
        name = gpu_name(gpu.number, gpu.bus, gpu.model)
        if not has_majority:
            actual = f"{name} and its peers compute different results, with no majority"
            fix = "Burn it in together with more GPUs of its class, to see which is wrong."
            yield Finding((node,), RESULTS, "error", "equal results", actual, fix)
        elif gpu.digest != usual:
            actual = f"{name} computes other results than {votes} of its peers"
            yield Finding((node,), RESULTS, "error", "equal results", actual, _REPLACE)
