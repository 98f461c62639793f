"""The envs under one root. They are one resource, so that their builds run side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from gpuprov.errors import GpuprovError, RemoteError
from gpuprov.findings import CheckFailed, Finding, Outcome, Passed, Unchecked
from gpuprov.probe.frame import Section
from gpuprov.probe.slurm import nodes_section, parse_nodes
from gpuprov.resources import Change, Node, NodeView, Resource
from gpuprov.resources.envs.builds import Build, run_builds
from gpuprov.resources.envs.compare import Refusal, WantedEnv
from gpuprov.resources.envs.diff import package_changes
from gpuprov.resources.envs.probe import check_hashes, edits_section, hashes_section, parse_edits
from gpuprov.resources.gpus.diagnosis import errors_among
from gpuprov.resources.gpus.resource import Hardware
from gpuprov.resources.profiles.probe import LoadedProfile, parse_profile
from gpuprov.resources.profiles.script import section_for
from gpuprov.resources.root.resource import UnderRoot
from gpuprov.site import Software
from gpuprov.site.nodes import LOCAL, fold
from gpuprov.topology import Topology


@dataclass(frozen=True, kw_only=True)
class Rebuild(Finding):
    build: Build = field(compare=False)


@dataclass(frozen=True)
class Envs(UnderRoot):
    site: Software
    representatives: Mapping[str, str | None]
    """The architectures to build, each with its representative node if one is available."""

    confirms_fix = False  # A build proves itself before it is published.

    @classmethod
    def on_installer(cls, topology: Topology, node: str) -> Iterator[Resource]:
        if topology.site.envs:
            archs = topology.selected_archs(node)
            yield cls(topology.site, {a: topology.representative_node(a, node) for a in archs})

    @property
    def sections(self) -> list[Section]:
        return [*super().sections, edits_section(self.site.root)]

    def compare(self, node: NodeView) -> Iterator[Outcome]:
        for arch in self.representatives:
            for name in self.site.envs_on(arch):
                try:
                    yield self._compare(node, name, arch)
                except GpuprovError as error:
                    yield CheckFailed((node.name,), f"env {name}_{arch}", str(error))

    def report(self, node: NodeView) -> Iterator[Outcome]:
        """With --deep, also the edits that keep a file's time, which a deploy does not see."""
        root = self.site.root
        outcomes = list(super().report(node))
        yield from outcomes
        if outcomes and node.has(hashes_section(root)):
            edited = parse_edits(node.reading(edits_section(root)))
            labels = (f"{name}_{a}" for a in self.representatives for name in self.site.envs_on(a))
            for label in labels:
                if label in self.installed(node).envs and label not in edited:
                    yield check_hashes(node.name, root, label, node.reading(hashes_section(root)))

    def changes(self, node: Node, findings: Sequence[Finding]) -> Iterator[Change]:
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

    def is_fatal(self, outcome: Finding | Unchecked) -> bool:
        return isinstance(outcome, Refusal | CheckFailed)

    def explain(self, finding: Finding) -> str:
        label = finding.check.removeprefix("env ")
        if isinstance(finding, Refusal):
            return f"{label}: " + "\n".join(finding.reasons)
        return f"{label} is {finding.actual}. {finding.fix}"

    def _compare(self, node: NodeView, name: str, arch: str) -> Outcome:
        label, nodes = f"{name}_{arch}", (node.name,)
        wanted = node.once(label, lambda: WantedEnv(self.site, name, arch, node))
        published = self.installed(node).envs.get(label)
        search = node.reading(edits_section(self.site.root))
        edits = parse_edits(search).get(label, [])
        profile = self._profile(node, wanted.request.env.profile, arch)
        unseen_modules = wanted.request.env.profile and not profile
        finding = wanted.compare(node.name, published, profile, edits)
        if not finding:
            if unseen_modules:
                return Unchecked(nodes, f"env {label}", f"no node of {arch} loaded its profile")
            if search.status != "ok":
                reason = "the search for edits did not finish. Raise probe_timeout."
                return Unchecked(nodes, f"env {label}", reason)
            return Passed(nodes, f"env {label}")
        if finding.severity == "info":
            node.warn(self.explain(finding))
        if unseen_modules:
            node.warn(f"{label}: its modules are unchecked, as no {arch} node is in this run")
        if not finding.mendable:
            return finding
        if not (self.site.scheduler or self.representatives[arch]):
            reason = f"none of its nodes, {fold(self.site.nodes_of(arch))}, can be reached"
            return Refusal.of(finding, "Bring one of its nodes back, and run the deploy.", reason)
        build = Build(
            wanted.request,
            module_stamp=profile.stamp if profile else None,
            tampered=published.generation if published and edits else None,
            is_judged=wanted.is_judged(finding, published),
        )
        return Rebuild(**vars(finding), build=build)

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
        slurm = parse_nodes(node.reading(nodes_section(scheduler.path)))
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
