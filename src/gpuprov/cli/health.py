"""`gpuprov health`: one node checks itself, as Slurm's HealthCheckProgram or under NHC."""

import os
import socket
import subprocess
from typing import Any

import click

from gpuprov.cli.arguments import site_argument
from gpuprov.cli.reporting import emit, report_options
from gpuprov.errors import GpuprovError, InputError
from gpuprov.findings import Finding, Report, Unchecked, printable, sentence
from gpuprov.probe.frame import probe_script, read_answers
from gpuprov.probe.parts import first_line
from gpuprov.probe.slurm import SlurmNode, nodes_section, parse_nodes
from gpuprov.probe.state import NodeState
from gpuprov.report.folding import folded
from gpuprov.resources.gpus.diagnosis import check_node, errors_among
from gpuprov.resources.gpus.health import HEALTH
from gpuprov.site import Site
from gpuprov.site.nodes import LOCAL
from gpuprov.slurm import SlurmError
from gpuprov.slurm.client import Slurm

# Slurm kills its HealthCheckProgram after 60 s, and a hung GPU must be drained before that.
_PROBE_SECONDS, _DRAIN_SECONDS = 35, 15
_REASON_LENGTH = 200


@click.command("health")
@site_argument
@click.option("--drain", is_flag=True, help="Drain this node in Slurm if a GPU is at fault.")
@click.option("--nhc", is_flag=True, help="Print the fault alone, and exit 0 if there is none.")
@report_options
def command(site: Site, drain: bool, nhc: bool, **reports: Any) -> None:
    """Check the GPUs of this machine alone, with no ssh and no job."""
    if drain and not site.scheduler:
        raise InputError(f"--drain: site {site.name} has no scheduler")
    if nhc and any(reports.values()):
        raise click.UsageError("--nhc prints one line, and makes no other report")
    report, slurm, name = _check(site)
    # A driver's upgrade that the site file has yet to hear of must not empty the cluster.
    faults = [error for error in errors_among(report.findings) if error.check != "driver"]
    if drain and faults and not (slurm and "DRAIN" in slurm.state):
        _drain(site, name, faults[0])
    if not nhc:
        raise SystemExit(emit(site, report, **reports))
    if faults:
        click.echo(_reason(faults[0]))
    raise SystemExit(1 if faults else 0)


def _check(site: Site) -> tuple[Report, SlurmNode | None, str]:
    """The report, Slurm's view of this node, and its name there."""
    host = socket.gethostname()
    names = [os.environ.get("SLURMD_NODENAME", host), host, host.partition(".")[0]]
    node = next((name for name in (*names, LOCAL) if name in site.class_of), None)
    name = node if node and node != LOCAL else os.environ.get("SLURMD_NODENAME", names[-1])
    in_slurm = nodes_section(site.scheduler.path if site.scheduler else None, name)
    sections = [*HEALTH, in_slurm] if site.scheduler else HEALTH
    script = probe_script(sections, min(site.probe_timeout, _PROBE_SECONDS))
    done = subprocess.run(["sh"], input=script, stdout=subprocess.PIPE, text=True, check=False)
    readings = read_answers(sections, done.stdout.splitlines())
    slurm = parse_nodes(readings[in_slurm.name]).get(name) if site.scheduler else None
    here, report = node or name, Report()
    report.add(*check_node(site, here, NodeState(readings, site.hardware), slurm))
    if not node:
        report.add(Unchecked((here,), "class", "the site file lists this node in no class"))
    if site.scheduler and not slurm:
        reason = first_line(readings[in_slurm.name].text) or "Slurm did not answer"
        report.add(Unchecked((here,), "slurm.gres", reason))
    return folded(report), slurm, name


def _drain(site: Site, name: str, fault: Finding) -> None:
    slurm = Slurm(path=site.scheduler.path if site.scheduler else None)
    update = [f"NodeName={name}", "State=DRAIN", f"Reason={_reason(fault)}"]
    try:
        slurm.run("scontrol", "update", *update, seconds=_DRAIN_SECONDS)
    except (SlurmError, OSError) as error:
        raise GpuprovError(f"{name} could not be drained: {error}", _reason(fault)) from None
    click.echo(f"Drained {name}.", err=True)


def _reason(fault: Finding) -> str:
    return printable(f"gpuprov: {fault.check}: {sentence(fault)}")[:_REASON_LENGTH]
