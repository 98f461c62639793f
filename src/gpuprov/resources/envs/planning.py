"""From a lock to the plan of a build, and the files that it needs."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property

from gpuprov.envs.channels import explicit_line
from gpuprov.envs.digest import digest
from gpuprov.envs.downloads import Artifact
from gpuprov.envs.from_conda import pypi_name
from gpuprov.envs.lock import Lock, PinnedSource
from gpuprov.envs.pip_files import PipFiles
from gpuprov.envs.request import EnvRequest
from gpuprov.hardware.cpu import compiler_flags, family, vendor_and_features
from gpuprov.hardware.target import Target
from gpuprov.hardware.toolkits import capability
from gpuprov.node.agent.plan import BuildRecipe, Job, Plan, SourceBuild
from gpuprov.resources.profiles.script import profile_program
from gpuprov.resources.root.bootstrap import tools_folder
from gpuprov.site.envs import Source
from gpuprov.slurm.units import minutes


class Planner:
    def __init__(self, request: EnvRequest, lock: Lock) -> None:
        self.request = request
        self.lock = lock
        self._pip_files = PipFiles(request, lock.python)
        self._artifacts = {a.relative_path: a for a in map(request.channels.artifact, lock.conda)}
        self.contents = self._gather_contents()
        self.artifacts = list(self._artifacts.values())

    def _gather_contents(self) -> BuildRecipe:
        request, env, target = self.request, self.request.env, self.request.target
        compiles = bool(self.lock.sources)
        return BuildRecipe(
            packages=[explicit_line(package) for package in self.lock.conda],
            wheels=[self._need(self._pip_files.artifact(wheel)) for wheel in self.lock.pip],
            sources=[self._source_build(source) for source in self._sources_in_order()],
            compile_for=gpu_variables(target) if compiles else {},
            cpu_flags=compiler_flags(target.cpu) if compiles and target.cpu else [],
            profile=profile_program(request.site, env.profile, request.arch),
            from_module=list(env.from_module),
            links=[link.replace("{arch}", request.arch) for link in env.links],
            variables=request.spec.variables,
            imports=list(env.imports),
            checks=list(env.checks),
        )

    @cached_property
    def spec(self) -> str:
        """Of what the site asks for alone, so that a new release of gpuprov rebuilds nothing."""
        env, arch = self.request.env, self.request.arch
        steps = self.request.site.profiles[env.profile].steps_on(arch) if env.profile else ()
        asked = asdict(self.contents) | {
            "packages": [package.sha256 for package in self.lock.conda],
            "profile": [step.model_dump(exclude_defaults=True) for step in steps],
            "cpu_flags": self.request.target.cpu if self.lock.sources else None,
        }
        return digest({key: value for key, value in asked.items() if value})

    def plan(
        self, nodes: Sequence[str], module_stamp: str | None, replaces: Sequence[int] | None
    ) -> Plan:
        request, site, target = self.request, self.request.site, self.request.target
        cpu, platform = target.cpu or "x86_64", target.platform or "linux-64"
        vendor, features = vendor_and_features(cpu)
        on_x86 = family(cpu) == "x86_64" and vendor != "generic"
        return Plan(
            root=site.root,
            env=request.name,
            arch=request.arch,
            platform=platform,
            tools=tools_folder(site.root, platform),
            spec=self.spec,
            module_stamp=module_stamp,
            replaces=list(replaces or ()),
            contents=self.contents,
            lock=self.lock.to_json(),
            requested=list(map(pypi_name, request.spec.names)),
            native=[p.sha256 for p in self.lock.conda if p.subdir != "noarch"]
            + [p.sha256 for p in self.lock.pip if not p.file.endswith("-any.whl")],
            gpus=list(target.gpus or ()),
            gpu_vendor=target.gpu_vendor,
            cuda=target.cuda,
            cpu_needs=[family(cpu), *([vendor] if on_x86 else []), *sorted(features)],
            waived=request.waived,
            job=self._job(nodes),
            manual=request.env.publish == "manual",
        )

    def _need(self, artifact: Artifact) -> str:
        self._artifacts[artifact.relative_path] = artifact
        return artifact.relative_path

    def _sources_in_order(self) -> list[PinnedSource]:
        """Those of the pip list come first, then the site's, as it lists them today."""
        order = {name: position for position, name in enumerate(self.request.sources)}
        return sorted(self.lock.sources, key=lambda source: order.get(source.name, -1))

    def _source_build(self, pinned: PinnedSource) -> SourceBuild:
        source = self.request.sources.get(pinned.name) or Source.model_construct()
        return SourceBuild(
            name=pinned.name,
            archive=self._need(self._pip_files.source_artifact(pinned)),
            subdirectory=pinned.subdirectory,
            build_tools=[self._need(self._pip_files.artifact(p)) for p in pinned.build_requires],
            modules=list(source.modules),
            variables=self._without_history(pinned) | source.variables,
            settings=[f"{key}={v}" for key, values in source.settings.items() for v in values],
            files=source.files,
        )

    def _without_history(self, pinned: PinnedSource) -> dict[str, str]:
        """A project's folder is copied without .git, where setuptools-scm would find no version."""
        needs_git = any(tool.name == "setuptools-scm" for tool in pinned.build_requires)
        is_copy = pinned.path and self.request.spec.project
        return {"SETUPTOOLS_SCM_PRETEND_VERSION": "0+unknown"} if is_copy and needs_git else {}

    def _job(self, nodes: Sequence[str]) -> Job | None:
        request, scheduler = self.request, self.request.site.scheduler
        if scheduler is None:
            return None
        build = scheduler.build
        computes = "computation" not in request.waived
        uses_gpu = computes or any(source.gpu for source in request.sources.values())
        gpus = 1 if request.target.gpus and uses_gpu else 0
        # The agent adds where the job runs and for how long, once it has asked Slurm.
        job = replace(scheduler.job(None), partitions=(), nodes=None, cpus=build.cpus, gpus=gpus)
        if any(option.startswith("--mem") for option in build.options):
            job = replace(job, mebibytes=None)
        given = {name: value for name, _, value in (o.partition("=") for o in build.options)}
        job = replace(job, others={"constraint": given.get("--constraint")})
        options = [
            *job.arguments(),
            *(o for o in build.options if not o.startswith("--constraint=")),
        ]
        default = scheduler.partition or given.get("--partition", "")
        names = (spec.partition or default for spec in request.site.archs[request.arch].values())
        partitions = sorted({each for name in names for each in name.split(",")})
        return Job(options, minutes(build.time), partitions, list(nodes))


def gpu_variables(target: Target) -> dict[str, str]:
    """Every GPU of the architecture. Left alone, a build covers only the card that it sees."""
    gpus = target.gpus or ()
    if target.gpu_vendor == "amd":
        return {"PYTORCH_ROCM_ARCH": ";".join(gpus)}
    numbers = sorted(capability(gpu) for gpu in gpus)
    variables = {
        "TORCH_CUDA_ARCH_LIST": ";".join(f"{number // 10}.{number % 10}" for number in numbers),
        "CUDAARCHS": ";".join(map(str, numbers)),
        "FORCE_CUDA": "1",
    }
    return variables if numbers else {}
