"""How an operation is made of resources: from its plain arguments, or from a site."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from inspect import signature
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel
from pyinfra.api import Host, operation
from pyinfra.api.operation import OperationMeta

from gpuprov.connectors.host_node import HostNode
from gpuprov.connectors.run import host_in_run, skip_reason
from gpuprov.errors import GpuprovError, InputError
from gpuprov.operations.converge import Commands, converge, failure
from gpuprov.pyinfra_internals import (
    current_arguments,
    current_host,
    has_connected,
    mark_own_operation,
    runs_current_operation,
    stands_in_for,
)
from gpuprov.resources import Resource, registry
from gpuprov.resources.root.resource import Root
from gpuprov.site import Site
from gpuprov.site.validation import validated
from gpuprov.topology import Topology

M = TypeVar("M", bound=BaseModel)

Operation = Callable[..., OperationMeta]


def manages(step: str | None) -> Callable[[Callable[..., Sequence[Resource]]], Operation]:
    """Makes an operation of a function from plain arguments to resources.

    Given `site=` in their place, the operation applies the site's resources of that step.
    """

    def define(resources_for: Callable[..., Sequence[Resource]]) -> Operation:
        @wraps(resources_for)
        def body(*args: Any, **kwargs: Any) -> Commands:
            if step and list(kwargs) == ["site"] and not args:
                return apply_step(step, kwargs["site"])
            try:
                signature(resources_for).bind(*args, **kwargs)
            except TypeError as error:
                raise InputError(f"arguments: {error}") from None
            host = current_host()
            alone = HostNode(host, current_arguments(host), lambda _name: host)
            return converge(alone, resources_for(*args, **kwargs), in_turn=True)

        return host_operation(body)

    return define


def host_operation(body: Callable[..., Commands]) -> Operation:
    """As pyinfra's `operation`, but an error fails this host alone, and --dry shows every step."""

    def commands(*args: Any, **kwargs: Any) -> Commands:
        host = current_host()
        mark_own_operation(host)
        try:
            if has_connected(host):
                steps = body(*args, **kwargs)
                yield from steps if host.state.is_executing else list(steps)
        except GpuprovError as error:
            if reason := skip_reason(host):  # It turned busy after it had connected.
                HostNode(host).warn(f"Skipped: {reason}")
            else:
                yield failure(HostNode(host), str(error))

    wraps(body)(commands)
    del commands.__wrapped__  # type: ignore[attr-defined]  # pyinfra would refuse `site=`.
    return operation()(commands)


def checked(model: type[M], **arguments: Any) -> M:
    return validated(model, arguments, lambda _: "arguments", folder=Path.cwd())


def topology_of(host: Host, site: Site) -> Topology:
    state, hosts = host.state, host.inventory.hosts
    return Topology(
        site,
        is_available=lambda node: host_in_run(state, node) is not None,
        is_in_limit=lambda node: state.is_host_in_limit(hosts.get(node, host)),
    )


def site_node() -> HostNode:
    """The current host, with the other hosts of the run as its peers."""
    host = current_host()
    return HostNode(host, current_arguments(host), partial(host_in_run, host.state))


def lead_to_act_for(node: HostNode, topology: Topology) -> HostNode | None:
    """The lead node, if it is this one, or if the deploy leaves it out and this one steps in."""
    lead = node.peer(topology.lead or "")
    return lead if lead and (lead.name == node.name or stands_in_for(lead.host)) else None


def apply_step(step: str, site: Site) -> Commands:
    if not isinstance(site, Site):
        raise InputError("arguments: site must be what gpuprov.inventory.site_of(host) returns")
    node = site_node()
    topology = topology_of(node.host, site)
    resources = registry.wanted(topology, node.name, [step])
    steps = node.host.connector_data.get("gpuprov_steps", [])
    later = steps[steps.index(step) + 1 :] if step in steps else []
    yield from converge(node, resources, later=partial(registry.wanted, topology, node.name, later))
    under_root = Root in registry.STEPS[step]
    may_stand_in = node.name != topology.lead and (site.is_shared or not under_root)
    if may_stand_in and (lead := lead_to_act_for(node, topology)):
        its_own = registry.wanted(topology, lead.name, [step])
        yield from converge(lead, [each for each in its_own if each.is_shared])
    if under_root and not resources and not _has_installer(node, topology):
        who = "a login or compute node" if site.is_shared else "the compute nodes"
        raise GpuprovError(f"no host in this run can install in {site.root}. Include {who}.")


def _has_installer(node: HostNode, topology: Topology) -> bool:
    if topology.site.is_shared:
        return topology.lead is not None
    peers = filter(None, map(node.peer, topology.site.class_of))
    return any(not node.is_executing or runs_current_operation(peer.host) for peer in peers)
