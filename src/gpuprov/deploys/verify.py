"""The deploy that changes nothing: GPU health, and a computation in each env on each class."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from gpuprov.connectors.host_node import HostNode
from gpuprov.connectors.run import run_of
from gpuprov.deploys.start import current_site, prefetch
from gpuprov.errors import GpuprovError, RemoteError
from gpuprov.findings import Outcome, Passed, Report, printable, sentence
from gpuprov.operations.converge import Commands, Step
from gpuprov.operations.define import host_operation, lead_to_act_for, site_node, topology_of
from gpuprov.probe.state import NodeState
from gpuprov.pyinfra_internals import deploy, fail_without_asking
from gpuprov.report.folding import folded
from gpuprov.resources.gpus.health import HEALTH
from gpuprov.site import Site
from gpuprov.site.nodes import fold
from gpuprov.workflows.verify.verification import Verification


@deploy("Verify")
def verify(every_node: bool = False, wait: int | None = None) -> None:
    """As `gpuprov verify`. An error fails its host; what is unchecked is a warning."""
    site = current_site()
    prefetch(("health",), lambda node: HEALTH if node in site.class_of else ())
    _verified(name="Verify GPUs and envs", site=site, every_node=every_node, wait=wait)


@host_operation
def _verified(site: Site, every_node: bool, wait: int | None) -> Commands:
    """One operation for both, since a host that fails one takes no part in the next."""
    node = site_node()
    topology = topology_of(node.host, site)
    leads = lead_to_act_for(node, topology) is not None
    if topology.lead is None:
        raise GpuprovError("no host in this run can verify. Include a login or compute node.")
    states = _states(node, site) if leads else {}
    slurm = run_of(node.host.state, str(site.path)).cluster.slurm_nodes()
    verification, outcomes = Verification(topology, states, slurm, every_node), list[Outcome]()
    if node.name in site.class_of:
        states[node.name] = NodeState(node.read(HEALTH), site.hardware)
        outcomes += verification.health(node.name)
    outcomes += verification.not_run() if leads else ()

    def compute() -> None:
        results = verification.compute(partial(_reach, node), wait)
        for passed in (result for result in results if isinstance(result, Passed)):
            node.log(f"{fold(passed.nodes)}: {passed.check} passed")
        # Without jobs, a computation's result belongs to the host that ran it.
        for name in {n for result in results for n in result.nodes} - {node.name}:
            if not verification.uses_jobs and (peer := node.peer(name)):
                theirs = [result for result in results if result.nodes == (name,)]
                results = [result for result in results if result not in theirs]
                try:
                    _conclude(peer, theirs)
                except GpuprovError as error:
                    peer.log_error(str(error))
                    fail_without_asking(peer.host)
        _conclude(node, outcomes + results)

    if leads and verification.trials:
        lines = [f"run {', '.join(t.envs)} on {fold(t.nodes)}" for t in verification.trials]
        yield Step(node, lines, compute)
    else:
        _conclude(node, outcomes)


def _reach(node: HostNode, name: str) -> HostNode:
    if peer := node.peer(name):
        return peer
    raise RemoteError("it is not in this run")


def _states(node: HostNode, site: Site) -> dict[str, NodeState]:
    states = {}
    for name in site.class_of:
        with suppress(RemoteError):  # That host reports it.
            states[name] = NodeState(_reach(node, name).read(HEALTH), site.hardware)
    return states


def _conclude(node: HostNode, outcomes: Sequence[Outcome]) -> None:
    report = Report()
    report.add(*outcomes)
    report = folded(report)

    def line(nodes: tuple[str, ...], text: str) -> str:
        return printable(text if nodes == (node.name,) else f"{fold(nodes)}: {text}")

    for each in report.unchecked:
        node.warn(line(each.nodes, f"{each.check} is unchecked: {each.reason}"))
    errors = []
    for finding in report.findings:
        text = line(finding.nodes, f"{sentence(finding)}. {finding.fix}")
        if finding.severity == "error":
            errors.append(text)
        elif finding.severity == "warning":
            node.warn(text)
    if errors:
        raise GpuprovError(*errors)
