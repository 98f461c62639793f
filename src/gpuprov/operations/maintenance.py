"""The operations of deploys/gpu_node.py. They act on the nodes whose class has `install`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

from gpuprov.connectors.host_node import HostNode
from gpuprov.errors import GpuprovError
from gpuprov.findings import Finding, Unchecked, printable
from gpuprov.operations.converge import Commands, Step
from gpuprov.operations.define import host_operation, site_node
from gpuprov.resources.driver.compare import REBOOT, actions_for
from gpuprov.resources.gpus.diagnosis import errors_among
from gpuprov.site import Site
from gpuprov.workflows.maintenance.forecast import forecast
from gpuprov.workflows.maintenance.lease import Lease, on_node, places
from gpuprov.workflows.maintenance.node import Maintenance
from gpuprov.workflows.maintenance.proof import describe
from gpuprov.workflows.maintenance.slurm import SlurmControl


@host_operation
def drained(site: Site) -> Commands:
    """Take the node out of service if its driver must change. A node in use is refused."""
    if not site.with_install:
        raise GpuprovError(
            f'no class in {site.path} has "install", so there is no driver to install.'
        )
    if not (work := _with_work(site)):
        return
    node, was_under_way = site_node(), work.is_under_way()
    lease = Lease(work.reach, [on_node(node.name)], node.log)
    lease.require_free(*places(site, work.reach, [node.name]))
    outcomes = list(forecast(site, [node.name], work.reach))
    if problems := [*(f"{describe(e)} {e.fix}" for e in errors_among(outcomes)), *work.obstacles()]:
        raise GpuprovError(*problems)
    _remark(node, [each for each in outcomes if isinstance(each, Finding | Unchecked)])
    _refuse_if_used(work.occupants())

    def drain() -> None:
        with _locks(node) as locks:
            locks.enter_context(lease.held())
            work.drain()
            if (users := work.occupants()) and not was_under_way:  # A job started just before.
                work.resume()
            _refuse_if_used(users)

    yield Step(node, ["take it out of service"], drain)


@host_operation
def installed(site: Site) -> Commands:
    """Install and hold the packages, and write the files."""
    if work := _with_work(site):
        actions = [action for action in actions_for(work.gaps()) if action != REBOOT]
        yield from _step(work, actions, work.install)


@host_operation
def rebooted(site: Site) -> Commands:
    """Reboot the node if it needs that, and wait for it."""
    if work := _with_work(site):
        yield from _step(work, [REBOOT] if REBOOT in actions_for(work.gaps()) else [], work.reboot)


@host_operation
def resumed(site: Site) -> Commands:
    """Prove the node, and put it back in service."""
    if work := _with_work(site):
        node = site_node()

        def resume() -> None:
            _remark(node, work.remarks)
            with _locks(node) as locks:
                node.log(f"passed, and {work.resume()}")
                locks.close()

        yield from _step(work, ["check its health, compute in each env and burn it in"], work.prove)
        yield Step(node, ["put it back in service"], resume)


def _with_work(site: Site) -> Maintenance | None:
    node = site_node()
    if node.name not in site.with_install:
        return None

    def reach(name: str) -> HostNode:
        """Also outside --limit, since Slurm and the root are asked on a login node."""
        return HostNode(node.host.inventory.hosts[name], node.arguments)

    def show(phase: str) -> None:
        if node.is_news(phase):
            node.log(phase)

    new = Maintenance(site, node.name, reach, SlurmControl(site, reach), show)
    work: Maintenance = node.host.connector_data.setdefault("gpuprov_maintenance", new)
    return work if work.gaps() or work.is_under_way() else None


def _step(work: Maintenance, summary: Sequence[str], action: Callable[[], None]) -> Commands:
    node = site_node()

    def recovering() -> None:
        if not work.setup(fresh=True).found.maintenance:
            raise GpuprovError("it is still in service. Call steps.drain_node() first.")
        with _locks(node), work.recovering():
            action()

    if summary:
        yield Step(node, summary, recovering)


@contextmanager
def _locks(node: HostNode) -> Iterator[ExitStack]:
    """The node's lock is held from the first step to the last, or to a failure."""
    locks: ExitStack = node.host.connector_data.setdefault("gpuprov_locks", ExitStack())
    try:
        yield locks
    except BaseException:
        locks.close()
        raise


def _refuse_if_used(users: Sequence[str]) -> None:
    if users:
        raise GpuprovError(
            f"it has {', '.join(users[:5])}. `gpuprov rollout` waits for such nodes."
        )


def _remark(node: HostNode, outcomes: Sequence[Finding | Unchecked]) -> None:
    for outcome in outcomes:
        node.warn(printable(describe(outcome)))
