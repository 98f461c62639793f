"""`gpuprov facts`."""

import json
from collections import defaultdict
from collections.abc import Mapping

import click

from gpuprov import fleet
from gpuprov.cli.arguments import json_option, site_argument
from gpuprov.findings import Finding, Report, Unchecked, printable
from gpuprov.probe.state import HARDWARE, NodeState
from gpuprov.report import terminal
from gpuprov.report.facts import SCHEMA, Data, node_data, node_lines
from gpuprov.resources.gpus.hardware import check_drivers
from gpuprov.site import Site
from gpuprov.site.nodes import fold

_State = NodeState | fleet.Unreached


@click.command("facts")
@site_argument
@json_option
@click.option("--limit", multiple=True, metavar="NODES", help="Groups, classes or node ranges.")
def command(site: Site, as_json: bool, limit: tuple[str, ...]) -> None:
    """Show what the nodes are: CPU, system, GPUs and drivers.

    Exits 1 if a GPU driver is broken or hung, and otherwise 3 if a node could not be read.
    """
    with fleet.connect(site, limit) as nodes:
        answers = nodes.probe(lambda _: HARDWARE)
    states = {
        node: answer if isinstance(answer, fleet.Unreached) else NodeState(answer, site.hardware)
        for node, answer in answers.items()
    }
    report = _problems(states)
    if as_json:
        data = {node: _data(state) for node, state in states.items()}
        click.echo(json.dumps({"schema": SCHEMA, "nodes": data}, indent=2))
    else:
        click.echo("\n\n".join(filter(None, [_described(states), terminal.problems(report)])))
    click.get_current_context().exit(report.exit_status)


def _problems(states: Mapping[str, _State]) -> Report:
    report = Report()
    for node, state in states.items():
        if isinstance(state, fleet.Unreached):
            report.add(Unchecked((node,), "node", state.reason))
            continue
        if not state.cpu.microarch:
            report.add(Unchecked((node,), "cpu", "/proc/cpuinfo could not be read"))
        report.add(*(o for o in check_drivers(node, state) if isinstance(o, Finding)))
    return report


def _data(state: _State) -> Data:
    if isinstance(state, fleet.Unreached):
        status = "skipped" if state.skipped else "unreachable"
        return node_data(NodeState({}), status, state.reason)
    return node_data(state)


def _described(states: Mapping[str, _State]) -> str:
    alike = defaultdict(list)
    for node, state in states.items():
        if isinstance(state, NodeState):
            alike[node_lines(state)].append(node)
    return "\n".join(
        "\n  ".join([click.style(fold(nodes), bold=True), *map(printable, lines)])
        for lines, nodes in alike.items()
    )
