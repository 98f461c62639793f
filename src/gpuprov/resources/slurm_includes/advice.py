"""What is left to Slurm's administrator. gpuprov edits no other file, and restarts nothing."""

import re
from collections.abc import Iterator, Mapping

from gpuprov.findings import Outcome
from gpuprov.resources import Subject
from gpuprov.resources.slurm_includes.lines import partition_advice
from gpuprov.resources.slurm_includes.plan import Plan
from gpuprov.resources.slurm_includes.probe import OwnFile
from gpuprov.site import Site
from gpuprov.site.nodes import fold
from gpuprov.slurm.nodes import SlurmNode, parse_gres

RESTART = "Restart slurmctld and every slurmd, or from Slurm 24.11 on run `scontrol reconfigure`."


def check_included(subject: Subject, file: OwnFile) -> Iterator[Outcome]:
    if file.is_included:
        return
    if not file.main or file.unread:
        cause = f"{file.unread[0]} could not be read" if file.main else "this node has none"
        yield subject.unchecked(f"{file.kind} needs the line `Include {file.path}`, but {cause}")
    else:
        fix = f"Add the line `Include {file.path}` to it, on every node."
        yield subject.warning("", f"{file.main} does not include {file.path}", fix)


def check_loaded(
    subject: Subject, site: Site, plan: Plan, conf: OwnFile, slurm: Mapping[str, SlurmNode]
) -> Iterator[Outcome]:
    """The running slurmctld against the lines."""
    lines = plan.settings[conf.kind]
    if stale := [name for name, text in lines.items() if not _is_loaded(text, slurm.get(name))]:
        partitions = partition_advice(node for node in plan.read if node.name in stale)
        fix = " ".join([*(f"{advice}." for advice in partitions), RESTART])
        yield subject.warning("", f"slurmctld has not loaded the lines of {fold(stale)}", fix)
    if unlisted := fold(name for name in lines if name not in site.class_of):
        fix = "Drain them, take them out of their partitions, and delete their lines."
        yield subject.warning("", f"{conf.path} defines {unlisted}, which the site lacks", fix)
    if conf.is_included and not conf.unread:
        # A node that registered itself is in no file.
        static = {n for n, node in slurm.items() if not any("DYNAMIC" in s for s in node.state)}
        if lost := fold(static.intersection(site.class_of) - {*lines, *conf.defined_elsewhere}):
            actual = f"slurmctld has {lost}, but no file on this node defines them"
            fix = (
                f"If {conf.main} is the same as slurmctld's, add the line `NodeName={lost}` "
                f"to {conf.path}, and run the deploy to complete it."
            )
            yield subject.warning("", actual, fix)


def _is_loaded(settings: str, node: SlurmNode | None) -> bool:
    values = dict(re.findall(r"(\w+)=(\S+)", settings))
    gpus = sum(gres.count for gres in parse_gres(values.get("Gres", "")) if gres.name == "gpu")
    features = set(filter(None, values.get("Features", "").split(",")))
    return node is not None and node.gpu_count == gpus and features <= set(node.features)
