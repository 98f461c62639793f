"""A large deploy's first look at its compute nodes, all through the login node."""

from collections.abc import Callable, Sequence
from itertools import compress

from gevent.pool import Pool
from pyinfra.api.host import Host

from gpuprov.connectors.destination import SHELL_SECONDS
from gpuprov.connectors.fanout import AT_ONCE, Result
from gpuprov.connectors.run import run_of
from gpuprov.facts.observe import remember
from gpuprov.probe.frame import Section, probe_script, read_answers
from gpuprov.site import Site


def observe_distant(
    site: Site, host: Host, sections_of: Callable[[Host], Sequence[Section]]
) -> None:
    """Probe the nodes that the run has put off connecting to, and fail those that are unreachable.

    The first host to call does it for all, while the others wait.
    """
    state = host.state
    run, hosts = run_of(state, str(site.path)), state.inventory.hosts

    def record(result: Result) -> None:
        if result.status == 0:
            run.deferred_hosts.discard(result.node)
            sections = asked[result.node]
            remember(
                hosts[result.node], sections, read_answers(sections, result.stdout.split("\n"))
            )

    def is_unreachable(each: Host) -> bool:
        try:
            run.reach(each)
        except OSError:
            return True
        return False

    with run.starting:
        if asked := {node: tuple(sections_of(hosts[node])) for node in sorted(run.deferred_hosts)}:
            scripts = {each: probe_script(each, site.probe_timeout) for each in set(asked.values())}
            work = {node: scripts[sections] for node, sections in asked.items()}
            run.cluster.fan_out(work, site.probe_timeout + SHELL_SECONDS, record)
            missed = [hosts[node] for node in sorted(run.deferred_hosts)]
            dead = set(compress(missed, Pool(AT_ONCE).map(is_unreachable, missed)))
            # As if they had failed to connect, so that none is elected.
            state.activated_hosts -= dead
            run.connected -= {each.name for each in dead}
            state.fail_hosts(dead, len(state.activated_hosts | state.failed_hosts))
