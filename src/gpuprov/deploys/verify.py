"""The deploy that changes nothing: GPU health, and a computation in each env on each class."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from pyinfra.api.host import Host

from gpuprov.connectors.run import run_of
from gpuprov.connectors.shell import RemoteError, Shell
from gpuprov.deploys.cluster import apply
from gpuprov.deploys.stages import Stage
from gpuprov.errors import GpuprovError
from gpuprov.facts.observe import observe, tables_of
from gpuprov.findings import Outcome, Passed, Report, printable, sentence
from gpuprov.operations.scope import Scope
from gpuprov.operations.step import Commands, Step, warn_once
from gpuprov.probe.state import NodeState
from gpuprov.report.folding import folded
from gpuprov.resources.gpus.computation import Trial, not_run
from gpuprov.resources.gpus.health import HEALTH
from gpuprov.resources.gpus.node import check_node, errors_among
from gpuprov.site.nodes import fold
from gpuprov.workflows.verify.jobs import run_as_jobs, run_directly, trials_for, uses_jobs


def verify(every_node: bool = False, wait: int | None = None) -> None:
    """As `gpuprov verify`. An error fails its host; what is unchecked is a warning."""
    apply(
        Stage(
            "Verify GPUs and envs",
            lambda scope: scope.installs or scope.host.name in scope.site.class_of,
            partial(_steps, every_node=every_node, wait=wait),
            lambda scope: HEALTH if scope.host.name in scope.site.class_of else (),
        )
    )


def _steps(scope: Scope, every_node: bool, wait: int | None) -> Commands:
    """One stage for both, since a host that fails one stage takes no part in the next."""
    site, host = scope.site, scope.host
    outcomes = _health(scope, host) if host.name in site.class_of else []
    trials: list[Trial] = []
    for name, nodes in _classes_served(scope, every_node).items():
        outcomes += not_run(site, name, nodes)
        trials += trials_for(site, name, nodes, _states(scope.hosts(nodes)), every_node)

    def compute(shell: Shell) -> None:
        if uses_jobs(site):
            hosts = scope.hosts([node for trial in trials for node in trial.nodes])
            faulty = {node for node in _states(hosts) if _is_faulty(scope, node)}
            results = run_as_jobs(site, trials, shell, wait or site.connection.queue_wait, faulty)
        else:
            results = run_directly(site, trials[0], host.name, shell)
        for passed in (result for result in results if isinstance(result, Passed)):
            host.log(f"{fold(passed.nodes)}: {passed.check} passed")
        _conclude(host, outcomes + results)

    if trials:
        lines = (f"run {', '.join(trial.envs)} on {fold(trial.nodes)}" for trial in trials)
        yield Step("\n".join(lines), compute)
    else:
        _conclude(host, outcomes)


def _classes_served(scope: Scope, every_node: bool) -> dict[str, tuple[str, ...]]:
    """The nodes that this host computes for: all, if it submits the jobs, or else itself."""
    site, host = scope.site, scope.host
    if uses_jobs(site):
        return _within_limit(scope) if scope.installs else {}
    if not (name := site.class_of.get(host.name)):
        return {}
    peers = (peer for node in site.compute[name].nodes for peer in scope.hosts([node]))
    serves = every_node or not site.is_shared or next(peers) is host
    return {name: (host.name,)} if serves else {}


def _within_limit(scope: Scope) -> dict[str, tuple[str, ...]]:
    """The nodes of each class that --limit leaves in the run. A login node alone stands for all."""
    site, state = scope.site, scope.host.state
    chosen = {n for n in site.class_of if state.is_host_in_limit(state.inventory.hosts[n])}
    members = {
        name: tuple(node for node in spec.nodes if node in chosen or not chosen)
        for name, spec in site.compute.items()
    }
    return {name: nodes for name, nodes in members.items() if nodes}


def _health(scope: Scope, host: Host) -> list[Outcome]:
    slurm = run_of(host.state, str(scope.site.path)).cluster.slurm_nodes().get(host.name)
    return check_node(
        scope.site, host.name, NodeState(observe(host, HEALTH), scope.site.hardware), slurm
    )


def _is_faulty(scope: Scope, node: str) -> bool:
    return bool(errors_among(_health(scope, scope.host.inventory.hosts[node])))


def _states(hosts: Iterable[Host]) -> dict[str, NodeState]:
    states = {}
    for host in hosts:
        with suppress(RemoteError):  # That host reports it.
            states[host.name] = NodeState(observe(host, HEALTH), tables_of(host))
    return states


def _conclude(host: Host, outcomes: Sequence[Outcome]) -> None:
    report = Report()
    report.add(*outcomes)
    report = folded(report)

    def line(nodes: tuple[str, ...], text: str) -> str:
        return printable(text if nodes == (host.name,) else f"{fold(nodes)}: {text}")

    for each in report.unchecked:
        warn_once(host, line(each.nodes, f"{each.check} is unchecked: {each.reason}"))
    errors = []
    for finding in report.findings:
        text = line(finding.nodes, f"{sentence(finding)}. {finding.fix}")
        if finding.severity == "error":
            errors.append(text)
        elif finding.severity == "warning":
            warn_once(host, text)
    if errors:
        raise GpuprovError(*errors)
