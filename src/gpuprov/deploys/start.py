"""What happens before a host's first step: the checks of the run, and its one probe."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from pyinfra.api.exceptions import DeployError

from gpuprov.connectors.probe_cache import ProbeCache, login_of
from gpuprov.connectors.run import run_of
from gpuprov.errors import InputError, RemoteError
from gpuprov.inventory import site_of
from gpuprov.operations.define import topology_of
from gpuprov.probe.frame import Section
from gpuprov.pyinfra_internals import current_arguments, current_host, has_connected, was_given
from gpuprov.resources import registry
from gpuprov.site import Site
from gpuprov.site.root_length import refuse_long_root
from gpuprov.topology import Topology


def current_site() -> Site:
    try:
        site = site_of(current_host())
        refuse_long_root(site)
    except InputError as error:
        raise DeployError(str(error)) from None
    if was_given("--no-wait"):
        raise DeployError("gpuprov refuses --no-wait, since pyinfra then exits 0 after a failure.")
    if was_given("--serial") and site.is_shared:
        raise DeployError(
            "gpuprov refuses --serial where nodes share a root, since a node could be checked "
            "before the root is set up. Use --limit to deploy to a few nodes."
        )
    return site


def is_used(step: str) -> bool:
    """Whether the site has anything for this step. All hosts get one answer."""
    site = current_site()
    used = run_of(current_host().state, str(site.path)).used_steps
    if step not in used:
        used[step] = registry.has_work(Topology(site), step)
    return used[step]


def site_for(step: str) -> Site:
    """The current host's site, once the host has been probed for the step."""
    current_host().connector_data.setdefault("gpuprov_steps", []).append(step)
    if step not in current_host().connector_data.get("gpuprov_prefetched", ()):
        prefetch_steps(*registry.STEPS)  # A deploy file does not say which steps will follow.
    return current_site()


def prefetch_steps(*steps: str) -> None:
    topology = topology_of(current_host(), current_site())
    prefetch(steps, partial(registry.sections, topology, steps=steps))


def prefetch(steps: tuple[str, ...], sections_for: Callable[[str], Sequence[Section]]) -> None:
    """Read all that the coming operations need from this host, in one round trip."""
    host, site = current_host(), current_site()
    arguments = current_arguments(host)
    host.connector_data.setdefault("gpuprov_prefetched", set()).update(steps)
    run = run_of(host.state, str(site.path))
    if login_of(arguments):  # The login node has only the plain login, so just finds dead nodes.
        run.prefetch(host.state, (), lambda _node: ())
    else:
        run.prefetch(host.state, steps, sections_for)
    if has_connected(host):
        with suppress(RemoteError):  # The first operation to need an answer reports it.
            ProbeCache.of(host).read(arguments, sections_for(host.name))
