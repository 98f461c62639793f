"""The envs under one root. They are one resource, so that their builds run side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from gpuprov.errors import GpuprovError, RemoteError
from gpuprov.findings import CheckFailed, Finding, Outcome, Passed, Unchecked
from gpuprov.node.layout import EnvPaths
from gpuprov.probe.frame import Section
from gpuprov.probe.slurm import parse_nodes, site_nodes_section
from gpuprov.resources import Change, Node, NodeView, Resource
from gpuprov.resources.envs import relinking
from gpuprov.resources.envs.builds import Build, prefetch, run_builds
from gpuprov.resources.envs.candidates import check_candidate
from gpuprov.resources.envs.compare import Refusal, WantedEnv
from gpuprov.resources.envs.diff import package_changes
from gpuprov.resources.envs.oldest_driver import rollout_section, with_oldest_drivers
from gpuprov.resources.envs.probe import (
    Edits,
    check_hashes,
    edits_section,
    hashes_section,
    parse_edits,
)
from gpuprov.resources.envs.renames import Renames
from gpuprov.resources.gpus.diagnosis import errors_among
from gpuprov.resources.gpus.resource import Hardware
from gpuprov.resources.profiles.probe import LoadedProfile, parse_profile
from gpuprov.resources.profiles.script import section_for
from gpuprov.resources.root.agent_client import AgentClient
from gpuprov.resources.root.probe import InstalledEnv
from gpuprov.resources.root.resource import UnderRoot
from gpuprov.resources.root.routes import NO_ROUTES, Routes
from gpuprov.site import Software
from gpuprov.site.nodes import LOCAL, fold
from gpuprov.topology import Topology


@dataclass(frozen=True, kw_only=True)
class Rebuild(Finding):
    build: Build = field(compare=False)
    failed: str | None = field(compare=False)
    """How the last build with the same inputs ended, if it failed."""


def _without_false_promise(outcome: Outcome) -> Outcome:
    if not (isinstance(outcome, Rebuild) and outcome.failed):
        return outcome
    fix = f"Its last build failed: {outcome.failed}. Fix the cause, then run the deploy."
    return replace(outcome, fix=fix, mendable=False)


@dataclass(frozen=True)
class Envs(UnderRoot):
    site: Software
    representatives: Mapping[str, str | None]
    """The architectures to build, each with its representative node if one is available."""
    routes: Routes = NO_ROUTES
    """With all that the site offers, an env that has left it may be one that was renamed."""

    confirms_fix = False  # A build proves itself before it is published.

    @classmethod
    def on_installer(cls, topology: Topology, node: str) -> Iterator[Resource]:
        if topology.site.envs:
            archs = topology.selected_archs(node)
            representatives = {arch: topology.representative_node(arch, node) for arch in archs}
            yield cls(topology.site, representatives, Routes.of(topology, node))

    @property
    def sections(self) -> list[Section]:
        rollout = [rollout_section(self.site.root)] if self.site.with_install else []
        return [*super().sections, edits_section(self.site.root), *rollout]

    def compare(self, node: NodeView) -> Iterator[Outcome]:
        try:
            site = with_oldest_drivers(self.site, node)
        except GpuprovError as error:
            yield CheckFailed((node.name,), "envs", str(error))
            return
        renames = Renames(site, self.routes, self.installed(node), node)
        for arch in self.representatives:
            earlier = renames.of_arch(arch)
            for name in self.site.envs_on(arch):
                label = f"{name}_{arch}"
                try:
                    wanted = node.once(label, partial(WantedEnv, site, name, arch, node))
                    if old := earlier.pop(label, None) or renames.of_env(label, wanted.spec):
                        yield relinking.rename(node.name, label, old, wanted.request)
                    yield self._compare(node, wanted, old or label)
                except GpuprovError as error:
                    yield CheckFailed((node.name,), f"env {label}", str(error))
            yield from (relinking.rename(node.name, new, old) for new, old in earlier.items())

    def report(self, node: NodeView) -> Iterator[Outcome]:
        """With --deep, also the edits that keep a file's time, which a deploy does not see."""
        root = self.site.root
        outcomes = list(map(_without_false_promise, super().report(node)))
        yield from outcomes
        if outcomes and node.has(hashes_section(root)):
            edited = parse_edits(node.reading(edits_section(root)))
            labels = (f"{name}_{a}" for a in self.representatives for name in self.site.envs_on(a))
            for label in labels:
                if label in self.installed(node).envs and label not in edited:
                    yield check_hashes(node.name, root, label, node.reading(hashes_section(root)))

    def changes(self, node: Node, findings: Sequence[Finding]) -> Iterator[Change]:
        for relink in (each for each in findings if isinstance(each, relinking.Relink)):
            yield Change([relink.action], partial(relink.apply, AgentClient(node, self.site)))
        builds = {}
        for finding in (each for each in findings if isinstance(each, Rebuild)):
            request = finding.build.request
            if nodes := self._build_nodes(node, request.arch):
                builds[f"build {request.label} ({finding.actual})"] = finding.build, nodes
            else:
                node.warn(
                    f"{request.label} is {finding.actual}, and skipped: its nodes are all down"
                )

        def diff() -> Iterator[str]:
            for build, _ in builds.values():
                yield from package_changes(node, build.request)

        if builds:
            yield Change(list(builds), partial(run_builds, node, list(builds.values())), diff)

    def head_start(self, node: Node) -> None:
        builds = (each.build for each in self.compare(node) if isinstance(each, Rebuild))
        prefetch(node, (each for each in builds if self._build_nodes(node, each.request.arch)))

    def is_fatal(self, outcome: Finding | Unchecked) -> bool:
        return isinstance(outcome, Refusal | CheckFailed)

    def explain(self, finding: Finding) -> str:
        label = finding.check.removeprefix("env ")
        if isinstance(finding, Refusal):
            return f"{label}: " + "\n".join(finding.reasons)
        return f"{label} is {finding.actual}. {finding.fix}"

    def _compare(self, node: NodeView, wanted: WantedEnv, found_as: str) -> Outcome:
        label, arch, nodes = wanted.request.label, wanted.request.arch, (node.name,)
        found = self.installed(node).env(found_as)
        search = node.reading(edits_section(self.site.root))
        edits = Edits(*(parse_edits(search).get(found_as + at, []) for at in ("", "@next")))
        profile = self._profile(node, wanted.request.env.profile, arch)
        unseen_modules = wanted.request.env.profile and not profile
        finding = wanted.compare(node.name, found.current, profile, edits.current)
        if finding and finding.mendable and found.moved_from:
            finding = replace(finding, actual=f"built for another root, as {found.moved_from}")
        if not finding and unseen_modules:
            return Unchecked(nodes, f"env {label}", f"no node of {arch} loaded its profile")
        if not finding and search.status != "ok":
            reason = "the search for edits did not finish. Raise probe_timeout."
            return Unchecked(nodes, f"env {label}", reason)
        if about_candidate := check_candidate(node.name, wanted, found, finding, profile, edits):
            return about_candidate
        if not finding:
            return Passed(nodes, f"env {label}")
        if finding.severity == "info":
            node.warn(self.explain(finding))
        if unseen_modules:
            node.warn(f"{label}: its modules are unchecked, as no {arch} node is in this run")
        stamp = profile.stamp if profile else None
        return self._rebuild(wanted, found, finding, stamp, edits) if finding.mendable else finding

    def _rebuild(
        self,
        wanted: WantedEnv,
        found: InstalledEnv,
        finding: Finding,
        stamp: str | None,
        edits: Edits,
    ) -> Finding:
        request, last = wanted.request, found.failed
        if not (self.site.scheduler or self.representatives[request.arch]):
            reason = f"none of its nodes, {fold(self.site.nodes_of(request.arch))}, can be reached"
            return Refusal.of(finding, "Bring one of its nodes back, and run the deploy.", reason)
        generations = zip((found.current, found.candidate), edits, strict=True)
        build = Build(
            request,
            module_stamp=stamp,
            tampered=[each.generation for each, paths in generations if each and paths],
            is_judged=wanted.is_judged(finding, found.current),
            known_hold=found.hold_time,
            follows_failure=bool(last),
        )
        failed = None
        if last and last.spec == wanted.spec and stamp in (None, last.module_stamp):
            log = EnvPaths(Path(self.site.root), request.label).build(last.number) / "log"
            failed = f"{last.error} (see {log})"
        return Rebuild(**vars(finding), build=build, failed=failed)

    def _profile(self, node: NodeView, name: str | None, arch: str) -> LoadedProfile | None:
        peer = node.peer(self.representatives[arch] or "")
        if name and peer and peer.has(section := section_for(self.site, name, arch)):
            return parse_profile(peer.reading(section))
        return None

    def _build_nodes(self, node: Node, arch: str) -> list[str]:
        """Healthy nodes if there are any. Empty where Slurm has every node down."""
        scheduler, nodes = self.site.scheduler, self.site.nodes_of(arch)
        if scheduler is None or LOCAL in nodes:
            return [self.representatives[arch] or nodes[0]]
        slurm = parse_nodes(node.reading(site_nodes_section(scheduler)))
        # A node that is only powered off will do: Slurm wakes it for the job.
        up = [n for n in nodes if n not in slurm or slurm[n].is_powered_off or not slurm[n].is_down]
        return [name for name in up if not self._is_faulty(node, name)] or up

    def _is_faulty(self, node: Node, name: str) -> bool:
        if not (peer := node.peer(name)):
            return node.has_failed(name)
        class_name = self.site.class_of[name]
        try:
            return bool(
                errors_among(Hardware(class_name, self.site.compute[class_name]).compare(peer))
            )
        except RemoteError:
            return True
