"""The two files of `scheduler.include` as a resource."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from gpuprov.findings import Finding, Outcome
from gpuprov.node import source
from gpuprov.probe.frame import Section
from gpuprov.probe.slurm import SlurmNode, parse_nodes, site_nodes_section
from gpuprov.probe.state import HARDWARE
from gpuprov.resources import Change, Node, NodeView, Resource, Subject, remedies
from gpuprov.resources.privileges import privileged_change
from gpuprov.resources.slurm_includes.advice import RESTART, check_included, check_loaded
from gpuprov.resources.slurm_includes.lines import LAYOUT
from gpuprov.resources.slurm_includes.plan import Plan, make_plan
from gpuprov.resources.slurm_includes.probe import HEADER, OwnFile, files_section, parse_file
from gpuprov.site import Site
from gpuprov.site.nodes import by_value, fold
from gpuprov.topology import Topology

_MODE = "644"  # Every user's sbatch reads them.


@dataclass(frozen=True)
class SlurmIncludes(Resource):
    site: Site
    may_sudo: bool

    name = "slurm.include"
    is_shared = True

    @classmethod
    def wanted(cls, topology: Topology, node: str) -> Iterator[Resource]:
        if node == topology.slurm_includes_writer:
            yield cls(topology.site, topology.may_sudo(node))
        if topology.slurm_includes_writer and node in topology.site.class_of:
            yield _Layout()

    @property
    def sections(self) -> tuple[Section, Section]:
        scheduler = self.site.scheduler
        assert scheduler
        assert scheduler.include
        # Under a name of its own, since a snapshot takes "slurm-nodes" out of the answers.
        nodes = replace(site_nodes_section(scheduler), name="slurm-includes-nodes")
        return files_section(scheduler.include, scheduler.path), nodes

    def compare(self, node: NodeView) -> Iterator[Outcome]:
        subject, reading = Subject(node.name, self.name), node.reading(self.sections[0])
        if reading.status != "ok":
            yield subject.unreadable(reading)
            return
        conf, gres = files = self._files(node)
        if foreign := [file for file in files if file.is_foreign]:
            fix = f"Name a new file in scheduler.include, or make its first line `{HEADER}`"
            yield from (subject.error("", f"gpuprov did not write {f.path}", fix) for f in foreign)
            return
        slurm = self._slurm(node)
        plan = make_plan(self.site, node, conf, gres, slurm)
        # gres.conf first: a node's GPUs do no harm there until slurm.conf has the node.
        outcomes = [o for file in (gres, conf) for o in self._check_file(subject, file, plan)]
        outcomes += (o for file in files for o in check_included(subject, file))
        if slurm is None:
            said = subject.unreadable(node.reading(self.sections[1])).reason
            outcomes.append(subject.unchecked(f"scontrol could not list Slurm's nodes: {said}"))
        else:
            outcomes += check_loaded(subject, self.site, plan, conf, slurm)
        for why, names in by_value(plan.unread.items()).items():
            outcomes.append(subject.unchecked(f"any lines of {fold(names)} stay as is: {why}"))
        yield from outcomes or [subject.passed()]

    def changes(self, node: Node, findings: Sequence[Finding]) -> Iterator[Change]:
        summary = [remedy.action for remedy in remedies(findings)]
        yield Change(summary, partial(self._write, node), partial(self._diff, node, findings))

    def _check_file(self, subject: Subject, file: OwnFile, plan: Plan) -> Iterator[Outcome]:
        text, wanted, written = plan.text(file), plan.settings[file.kind], file.settings
        if file.text is None:
            actual = "missing"
        elif nodes := fold(n for n in wanted | written if wanted.get(n) != written.get(n)):
            actual = f"out of date for {nodes}"
        elif file.text != text:
            actual = "edited"
        elif file.mode != _MODE:
            actual = f"of mode {file.mode}"
        else:
            return
        allowed, action = file.is_writable or self.may_sudo, f"write {file.path} ({actual})"
        actual = f"{file.path} is {actual}" + ("" if allowed else ", and its folder is not ours")
        yield subject.remedy_if(allowed, "", actual, action, "write", file.path, text)

    def _write(self, node: Node) -> None:
        # Somebody may have defined a node since the deploy began.
        node.read(self.sections, fresh=True)
        files = {file.path: file for file in self._files(node)}
        functions, is_new = source(Path(__file__).with_name("write.sh")), False
        for remedy in remedies(o for o in self.compare(node) if isinstance(o, Finding)):
            _, path, text = remedy.command
            privileged_change(node, [remedy], functions, not files[path].is_writable).apply()
            is_new = is_new or files[path].text != text
        if is_new:
            node.log(f"Slurm's included files have changed. {RESTART}")

    def _diff(self, node: Node, findings: Sequence[Finding]) -> Iterator[str]:
        old = {file.path: (file.text or "").splitlines() for file in self._files(node)}
        for _, path, text in (remedy.command for remedy in remedies(findings)):
            yield from difflib.unified_diff(old[path], text.splitlines(), path, path, lineterm="")

    def _files(self, node: NodeView) -> tuple[OwnFile, OwnFile]:
        include = self.site.scheduler.include if self.site.scheduler else None
        assert include
        parse = partial(parse_file, node.reading(self.sections[0]))
        return parse("slurm.conf", include.slurm_conf), parse("gres.conf", include.gres_conf)

    def _slurm(self, node: NodeView) -> dict[str, SlurmNode] | None:
        reading = node.reading(self.sections[1])
        return parse_nodes(reading) if reading.status == "ok" else None


class _Layout(Resource):
    """Has a compute node's one probe read what its lines are made of."""

    name = SlurmIncludes.name
    sections = (*HARDWARE, LAYOUT)

    def compare(self, node: NodeView) -> Iterable[Outcome]:
        return ()

    def report(self, node: NodeView) -> Iterable[Outcome]:
        return ()
