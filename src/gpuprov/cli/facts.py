import json
from collections.abc import Mapping

import click

from gpuprov.cli.arguments import json_option, site_argument
from gpuprov.findings import Finding, Report, Unchecked, printable
from gpuprov.fleet import connect
from gpuprov.probe.state import HARDWARE, NodeState
from gpuprov.report import terminal
from gpuprov.report.facts import SCHEMA, node_data, node_lines
from gpuprov.resources.gpus.hardware import check_drivers
from gpuprov.site import Site
from gpuprov.site.nodes import by_value, fold


@click.command("facts")
@site_argument
@json_option
@click.option("--limit", multiple=True, metavar="NODES", help="Groups, classes or node ranges.")
def command(site: Site, as_json: bool, limit: tuple[str, ...]) -> None:
    """Show what the nodes are: CPU, system, GPUs and drivers.

    Exits 1 if a GPU driver is broken or hung, and otherwise 3 if a node could not be read.
    """
    with connect(site, limit) as fleet:
        states, unreached = fleet.probe(lambda _: HARDWARE)
    report = Report(unchecked=[Unchecked((n,), "node", why.reason) for n, why in unreached.items()])
    for node, state in states.items():
        if not state.cpu.microarch:
            report.add(Unchecked((node,), "cpu", "/proc/cpuinfo could not be read"))
        report.add(*(o for o in check_drivers(node, state) if isinstance(o, Finding)))
    if as_json:
        data = {node: node_data(state) for node, state in states.items()}
        for node, why in unreached.items():
            status = "skipped" if why.skipped else "unreachable"
            data[node] = node_data(NodeState({}), status, why.reason)
        in_order = {node: data[node] for node in fleet.nodes}
        click.echo(json.dumps({"schema": SCHEMA, "nodes": in_order}, indent=2))
    else:
        click.echo("\n\n".join(filter(None, [_described(states), terminal.problems(report)])))
    raise SystemExit(report.exit_status)


def _described(states: Mapping[str, NodeState]) -> str:
    alike = by_value((node, node_lines(state)) for node, state in states.items())
    return "\n".join(
        "\n  ".join([click.style(fold(nodes), bold=True), *map(printable, lines)])
        for lines, nodes in alike.items()
    )
