"""`gpuprov health`: one node checks itself, as Slurm's HealthCheckProgram or under NHC."""

import os
import socket
import subprocess
from collections.abc import Sequence
from functools import partial
from typing import Any

import click

from gpuprov.cli.arguments import site_argument
from gpuprov.cli.reporting import emit, report_options
from gpuprov.errors import GpuprovError, InputError
from gpuprov.findings import Report, Unchecked
from gpuprov.probe.frame import Reading, Readings, Section, probe_script, read_answers
from gpuprov.probe.parts import first_line
from gpuprov.probe.slurm import SlurmNode, nodes_section, parse_nodes
from gpuprov.probe.state import NodeState
from gpuprov.report.folding import folded
from gpuprov.resources.gpus.diagnosis import check_node, errors_among
from gpuprov.resources.gpus.health import HEALTH
from gpuprov.resources.gpus.health.probe import KERNEL_LOG
from gpuprov.resources.gpus.health.repairs import RECORD, Repairs
from gpuprov.site import Site
from gpuprov.site.nodes import LOCAL
from gpuprov.slurm.client import Slurm
from gpuprov.workflows.draining import all_repaired, drain_node, reason_for, respond

# Slurm kills its HealthCheckProgram after 60 s, and a hung GPU must be drained before that.
_PROBE_SECONDS = 35


@click.command("health")
@site_argument
@click.option("--drain", is_flag=True, help="Drain this node in Slurm if a GPU is at fault.")
@click.option("--nhc", is_flag=True, help="Print the fault alone, and exit 0 if there is none.")
@click.option("--repaired", is_flag=True, help="Record that the Xids so far have been dealt with.")
@report_options
def command(site: Site, drain: bool, nhc: bool, repaired: bool, **reports: Any) -> None:
    """Check the GPUs of this machine alone, with no ssh and no job."""
    if drain and not site.scheduler:
        raise InputError(f"--drain: site {site.name} has no scheduler")
    if nhc and any(reports.values()):
        raise click.UsageError("--nhc prints one line, and makes no other report")
    if repaired and (drain or nhc):
        raise click.UsageError("--repaired with --drain or --nhc would excuse every Xid")
    if repaired and (problem := _save(all_repaired(_read(site, [KERNEL_LOG])[KERNEL_LOG.name]))):
        raise GpuprovError(problem)
    report, kernel_log, slurm, name = _check(site)
    # A driver's upgrade that the site file has yet to hear of must not empty the cluster.
    faults = [error for error in errors_among(report.findings) if error.check != "driver"]
    if drain or nhc:
        repairs = respond(faults, kernel_log, slurm, partial(_drain, site, name) if drain else None)
        if repairs != Repairs.read(kernel_log) and (problem := _save(repairs)):
            click.echo(f"{problem} Otherwise the same Xid drains the node again.", err=True)
    if not nhc:
        raise SystemExit(emit(site, report, **reports))
    if faults:
        click.echo(reason_for(faults))
    raise SystemExit(1 if faults else 0)


def _read(site: Site, sections: Sequence[Section]) -> Readings:
    script = probe_script(sections, min(site.probe_timeout, _PROBE_SECONDS))
    done = subprocess.run(["sh"], input=script, stdout=subprocess.PIPE, text=True, check=False)
    return read_answers(sections, done.stdout.splitlines())


def _check(site: Site) -> tuple[Report, Reading, SlurmNode | None, str]:
    """The report, the kernel's log, Slurm's view of this node, and its name there."""
    host = socket.gethostname()
    names = [os.environ.get("SLURMD_NODENAME", host), host, host.partition(".")[0]]
    node = next((name for name in (*names, LOCAL) if name in site.class_of), None)
    name = node if node and node != LOCAL else os.environ.get("SLURMD_NODENAME", names[-1])
    in_slurm = nodes_section(site.scheduler.path if site.scheduler else None, name)
    readings = _read(site, [*HEALTH, in_slurm] if site.scheduler else HEALTH)
    slurm = parse_nodes(readings[in_slurm.name]).get(name) if site.scheduler else None
    here, report = node or name, Report()
    report.add(*check_node(site, here, NodeState(readings, site.hardware), slurm))
    if not node:
        report.add(Unchecked((here,), "class", "the site file lists this node in no class"))
    if site.scheduler and not slurm:
        reason = first_line(readings[in_slurm.name].text) or "Slurm did not answer"
        report.add(Unchecked((here,), "slurm.gres", reason))
    return folded(report), readings[KERNEL_LOG.name], slurm, name


def _drain(site: Site, name: str, reason: str) -> None:
    drain_node(Slurm(path=site.scheduler.path if site.scheduler else None), name, reason)
    click.echo(f"Drained {name}.", err=True)


def _save(repairs: Repairs) -> str | None:
    """What went wrong, if anything."""
    try:
        repairs.save()
    except OSError as error:
        return f"{RECORD} cannot be written: {error.strerror}. Run this as root."
    return None
