"""What the guide says, worked out for its templates."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gpuprov.envs.projects import read_spec
from gpuprov.errors import redact
from gpuprov.probe.state import NodeState
from gpuprov.resources.profiles.probe import LoadedProfile
from gpuprov.resources.profiles.script import profiles_on
from gpuprov.resources.storage.quotas import in_words
from gpuprov.site import Site
from gpuprov.site.filesystems import Filesystem
from gpuprov.site.nodes import LOCAL
from gpuprov.site.profiles import Step
from gpuprov.slurm import hostlist
from gpuprov.slurm.options import directives
from gpuprov.topology import Topology


@dataclass(frozen=True)
class Seen:
    """What the nodes said. Those that did not answer are absent."""

    hardware: dict[str, NodeState] = field(default_factory=dict)
    """By class."""
    profiles: dict[tuple[str, str], LoadedProfile] = field(default_factory=dict)
    """By name and architecture."""


@dataclass(frozen=True)
class GuideData:
    site: Site
    seen: Seen | None

    @property
    def entrances(self) -> list[str]:
        """The nodes that users log in to."""
        site = self.site
        nodes = site.login_nodes or tuple(site.class_of)[: 1 if site.scheduler else None]
        return [node for node in nodes if node != LOCAL]

    @property
    def env(self) -> str:
        """The env of the examples: the one that the commands take by default."""
        return next(iter(self.site.envs), "")

    @property
    def example_class(self) -> str:
        """One that has that env, with the default GPU type if there is one."""
        site = self.site

        def merit(name: str) -> tuple[bool, ...]:
            gpu, has_env = site.compute[name].gpu, site.offers(self.env, site.arch_of(name))
            return has_env, gpu is not None, bool(gpu and gpu.type == site.jobs.gpu_type)

        return max(site.compute, key=merit)

    @property
    def gpu_type(self) -> str | None:
        gpu = self.site.compute[self.example_class].gpu
        return gpu.type if gpu and self.site.scheduler else None

    @property
    def has_gpus(self) -> bool:
        """Unless the site says otherwise: a class need not declare its cards."""
        return self.site.jobs.gpus > 0

    @property
    def job_options(self) -> str:
        return f" --gpu_type {self.gpu_type}" if self.gpu_type and self.has_gpus else ""

    def sbatch_lines(self) -> list[str]:
        site = self.site
        assert site.scheduler
        job = site.scheduler.job(site.compute[self.example_class].partition)
        job = replace(job, qos=site.jobs.qos or job.qos, nodes=None, mebibytes=None)
        job = replace(job, gpus=int(self.has_gpus), gpu_type=self.gpu_type)
        if self.gpu_type and not site.has_gres:  # Slurm knows no types, so the nodes are named.
            others = site.class_of.keys() - site.compute[self.example_class].nodes
            job = replace(job, exclude=hostlist.ranges(others))
        return directives(job.arguments())

    def hardware(self) -> Iterator[dict[str, object]]:
        """What a class leaves undeclared comes from its node, if one was asked."""
        for name, spec in self.site.compute.items():
            state, gpu = self.seen.hardware.get(name) if self.seen else None, spec.gpu
            cards = Counter(card.model or "GPU" for card in state.gpus) if state else {}
            if gpu and (model := gpu.model or gpu.type):
                cards = {model: gpu.count or sum(cards.values())}
            yield {
                "nodes": spec.nodes,
                "gpus": ", ".join(f"{n} x {model}" if n else model for model, n in cards.items()),
                "type": gpu and gpu.type,
                "driver": spec.driver or (state and state.target.driver),
                "cpu": spec.cpu or (state and state.target.cpu),
                "arch": self.site.arch_of(name),
            }

    def variants(self, name: str) -> Mapping[tuple[str | None, tuple[str, ...]], list[str]]:
        """An env's architectures, by its profile and packages there."""
        variants: dict[tuple[str | None, tuple[str, ...]], list[str]] = {}
        for arch, classes in self.site.archs.items():
            if env := self.site.env_on(name, arch):
                platform = next(iter(classes.values())).declared.platform or "linux-64"
                spec = read_spec(env, platform)
                sources = [source for source, keys in env.sources.items() if keys.enabled]
                packages = map(redact, (*spec.conda, *spec.pip, *env.from_module, *sources))
                variants.setdefault((env.profile, tuple(packages)), []).append(arch)
        return variants

    def modules(self, name: str) -> Mapping[tuple[tuple[str, ...], tuple[str, ...]], list[str]]:
        """A profile's architectures, by the modules that it names and those that were loaded."""
        rows: dict[tuple[tuple[str, ...], tuple[str, ...]], list[str]] = {}
        for arch in self.site.archs:
            if name in profiles_on(self.site, arch):
                loaded = self.seen.profiles.get((name, arch)) if self.seen else None
                named = tuple(_loads(self.site.profiles[name].steps_on(arch)))
                rows.setdefault((named, loaded.modules if loaded else ()), []).append(arch)
        return rows

    def switches(self, name: str) -> dict[str, bool]:
        """A profile's optional blocks, and whether each is on."""
        steps = (s for arch in self.site.archs for s in self.site.profiles[name].steps_on(arch))
        return {step.optional: step.enabled for step in steps if step.optional}

    def quotas(self, filesystem: Filesystem) -> str:
        """Only the default quotas: those of named users and groups are private."""
        kinds = {"user": filesystem.quotas.each_user, "group": filesystem.quotas.each_group}
        return "; ".join(f"{in_words(v.numbers)} per {kind}" for kind, v in kinds.items() if v)

    def storage_commands(self) -> Iterator[str]:
        site, node = self.site, self.site.nodes[0]
        here = {
            path: fs for path, fs in site.filesystems.items() if Topology(site).mounts(node, path)
        }
        if here:
            yield f"df -h {' '.join(here)}"
        for path, filesystem in here.items():
            quotas, is_lustre = filesystem.quotas, filesystem.type == "lustre"
            if quotas.each_user or quotas.users:
                yield f'lfs quota -h -u "$USER" {path}' if is_lustre else "quota -s"
            if quotas.each_group or quotas.groups:
                each = f'for group in $(id -Gn); do lfs quota -h -g "$group" {path}; done'
                yield each if is_lustre else "quota -s -g"


def _loads(steps: Sequence[Step]) -> Iterator[str]:
    for step in steps:
        yield from step.load
        yield from _loads(step.steps if step.enabled else ())
