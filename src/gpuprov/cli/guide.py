import click

from gpuprov.cli.arguments import site_argument
from gpuprov.findings import printable
from gpuprov.fleet import connect
from gpuprov.probe.frame import Section
from gpuprov.probe.state import HARDWARE
from gpuprov.report.guide import Seen, render
from gpuprov.resources.profiles.probe import parse_profile
from gpuprov.resources.profiles.script import profiles_on, section_for
from gpuprov.site import Site
from gpuprov.topology import Topology

_TRIES_PER_CLASS = 3


@click.command("guide")
@site_argument
@click.option("--live", is_flag=True, help="Ask the nodes for module versions and hardware.")
def command(site: Site, live: bool) -> None:
    """Print the site's guide for its users, in Markdown.

    Without --live it contacts nothing. With it, it exits 3 if something could not be read.
    """
    seen = _ask_nodes(site) if live else None
    click.echo(render(site, seen), nl=False)
    if seen and (gaps := _gaps(site, seen)):
        click.echo("\n".join(map(printable, gaps)), err=True)
        raise SystemExit(3)


def _ask_nodes(site: Site) -> Seen:
    """One node of each class speaks for it."""

    def profiles(node: str) -> dict[tuple[str, str], Section]:
        arch = site.arch_of(site.class_of[node])
        return {(name, arch): section_for(site, name, arch) for name in profiles_on(site, arch)}

    seen, tried = Seen(), set[str]()
    with connect(site) as fleet:
        topology = Topology(site, lambda node: node not in tried and not fleet.skip_reason(node))
        for _ in range(_TRIES_PER_CLASS):
            left = (spec.nodes for name, spec in site.compute.items() if name not in seen.hardware)
            asked = list(filter(None, map(topology.first, left)))
            states, unreached = fleet.probe(lambda n: [*HARDWARE, *profiles(n).values()], asked)
            tried.update(unreached)
            for node, state in states.items():
                seen.hardware[site.class_of[node]] = state
                for key, section in profiles(node).items():
                    seen.profiles.setdefault(key, parse_profile(state.reading(section)))
    return seen


def _gaps(site: Site, seen: Seen) -> list[str]:
    silent = [f"no node of class {n} answered" for n in site.compute if n not in seen.hardware]
    loads = seen.profiles.items()
    return silent + [f"profile {n} on {arch}: {p.problem}" for (n, arch), p in loads if p.problem]
