"""The files that users source, and whether each profile loads on the nodes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from gpuprov.findings import Finding, Outcome
from gpuprov.probe.frame import Section
from gpuprov.resources import NodeView, Resource, Subject
from gpuprov.resources.profiles.probe import parse_profile, profile_section
from gpuprov.resources.profiles.script import profile_function, profiles_on, program_of, runtime
from gpuprov.resources.root.files import NOTICE, File, Files, RootFiles
from gpuprov.resources.root.probe import Installed
from gpuprov.resources.root.routes import NO_ROUTES, Routes
from gpuprov.site.profiles import Profile
from gpuprov.topology import Topology


@dataclass(frozen=True)
class ProfileFiles(RootFiles):
    profiles: Mapping[str, Profile]
    routes: Routes = NO_ROUTES

    @classmethod
    def on_installer(cls, topology: Topology, node: str) -> Iterator[Resource]:
        if topology.site.profiles:
            yield cls(topology.site, topology.site.profiles, Routes.of(topology, node))

    def render(self) -> Files:
        return {f"profiles/{name}.profile": self._file(p) for name, p in self.profiles.items()}

    def held_back(self, installed: Installed) -> list[str]:
        """Those that name architectures, which the node map may not have yet."""
        moved = any(old != new for old, new in self.routes.moves(installed))
        waits = moved and self.routes.awaited(installed)
        return [f"profiles/{name}.profile" for name, p in self.profiles.items() if waits and p.arch]

    def _file(self, profile: Profile) -> File:
        lines = [NOTICE, runtime(), *profile_function(profile.all_steps)]
        if overridden := [arch for arch in self.routes.archs if arch in profile.arch]:
            lines.append(f"gpuprov_arch=$({self.site.root}/libexec/node_arch) || return")
        for arch in overridden:
            lines.append(f'if [ "$gpuprov_arch" = {arch} ]; then')
            lines += [*(f"    {line}" for line in profile_function(profile.steps_on(arch))), "fi"]
        lines += ["unset gpuprov_pins", "gpuprov_leniently gpuprov_profile"]
        return File.of_lines(*lines, boilerplate=runtime())


@dataclass(frozen=True)
class ProfilesLoad(Resource):
    profiles: Mapping[str, Profile]
    arch: str

    name = "profiles"

    @classmethod
    def wanted(cls, topology: Topology, node: str) -> Iterator["ProfilesLoad"]:
        site = topology.site
        if site.profiles and topology.is_representative(node):
            arch = topology.arch_of(node)
            yield cls({name: site.profiles[name] for name in profiles_on(site, arch)}, arch)

    @property
    def sections(self) -> list[Section]:
        profiles = self.profiles.items()
        return [profile_section(name, program_of(p.steps_on(self.arch))) for name, p in profiles]

    def compare(self, node: NodeView) -> Iterator[Outcome]:
        for name, section in zip(self.profiles, self.sections, strict=True):
            if node.has(section):
                subject = Subject(node.name, section.name)
                problem = parse_profile(node.reading(section)).problem
                fix = f"Correct the profile {name}, or ask the site for the module."
                yield subject.error("loads", problem, fix) if problem else subject.passed()

    def report(self, node: NodeView) -> Iterable[Outcome]:
        """Without --deep, most nodes were not asked."""
        return self.compare(node)

    def explain(self, finding: Finding) -> str:
        return f"{finding.check} on {self.arch}: {finding.actual}"
