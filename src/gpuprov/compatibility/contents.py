"""All that is known of an env on one architecture, gathered from the site's files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.utils import canonicalize_name

from gpuprov.compatibility.builds import (
    CPU,
    GPU_PACKAGES,
    MODULE,
    Build,
    Packages,
    installed_builds,
    named_runtime,
)
from gpuprov.compatibility.packages import PIP, locked_packages, pinned_packages, pip_pin
from gpuprov.compatibility.toolchains import Toolchain
from gpuprov.compatibility.verdicts import Hold
from gpuprov.envs.examination import Examination, read_examination, read_inspections
from gpuprov.envs.lock import Lock
from gpuprov.envs.locking import request_for, valid_lock
from gpuprov.envs.request import EnvRequest
from gpuprov.envs.requirements import requirement_name
from gpuprov.errors import redact
from gpuprov.hardware.libraries import stem
from gpuprov.hardware.tables import table
from gpuprov.hardware.toolkits import Runtime, cuda_version
from gpuprov.hardware.versions import same_release
from gpuprov.linking.evidence import Linkage
from gpuprov.node.binaries import Inspection
from gpuprov.node.binaries.code import GpuCode
from gpuprov.site.envs import Env, Source

_MODULE_NAMES = {"torch": ("pytorch", "torch"), "tensorflow": ("tensorflow",), "jax": ("jax",)}


@dataclass(frozen=True)
class EnvContents:
    request: EnvRequest
    packages: Packages
    lock: Lock | None
    linkage: Examination | None
    builds: Mapping[str, Build]
    """By framework."""
    inspected: Mapping[str, Inspection]
    toolchain: Toolchain
    sources: Mapping[str, Source]
    """Those that are compiled."""

    @cached_property
    def named(self) -> list[str]:
        return self.request.spec.names

    @property
    def unnamed_requirements(self) -> list[str]:
        """The paths and URLs in the pip list that do not tell which package they are."""
        lines = () if self.lock else self.request.spec.pip
        return [redact(x) for x in lines if not requirement_name(x) and not x.endswith(".whl")]

    @cached_property
    def binaries(self) -> Linkage:
        """Empty where they have not been read."""
        return self.linkage or Linkage()

    @property
    def uninspected(self) -> list[str]:
        return [name for name in self.request.env.from_module if name not in self.inspected]

    @cached_property
    def framework_packages(self) -> set[str]:
        """Those whose GPU code is judged as a framework's."""
        return {name for framework in self.builds for name in GPU_PACKAGES.get(framework, ())}

    def cuda_of(self, framework: str) -> str | None:
        return cuda_version(self.builds[framework].runtime) if framework in self.builds else None

    def is_optional(self, name: str) -> bool:
        return name in table("packages")["optional"] and name not in self.named

    def older_than(self, name: str) -> Hold:
        return Hold.older_than(name, self.packages[name].version if name in self.packages else None)

    def as_written(self, name: str) -> str:
        """With the extras that the env file gives it."""
        named = (text for text in self.request.spec.pip if requirement_name(text) == name)
        extras = re.search(r"\[.*?\]", next(named, ""))
        return name + (extras[0] if extras else "")

    def provider_of(self, soname: str) -> str | None:
        """The package that has one of NVIDIA's libraries."""
        return next((v.package for v in self.binaries.vendors if soname in v.sonames), None)

    def other_release_of(self, soname: str) -> str | None:
        """A wheel's private copy, with a hash in its name, cannot be used by other packages."""
        names = (v.sonames[0] for v in self.binaries.vendors if "-" not in v.sonames[0])
        return next((name for name in names if stem(name) == stem(soname)), None)


def stored_contents(request: EnvRequest) -> EnvContents:
    """With the stored lock, unless it is stale for the declared hardware."""
    if request.lock_path.exists():
        declared = request_for(request.site, request.name, request.arch)
        if lock := valid_lock(declared):
            return read_contents(request, lock, read_examination(request, lock))
    return read_contents(request, None, None)


def read_contents(
    request: EnvRequest, lock: Lock | None, linkage: Examination | None
) -> EnvContents:
    site, env, spec, sources = request.site, request.env, request.spec, request.sources
    platform = request.target.platform or (lock and lock.target.platform) or "linux-64"
    if lock:
        found = locked_packages(lock)
    else:
        found = pinned_packages(spec, request.channels.names, platform)
        found += [package for source in sources.values() for package in pip_pin(source.wheel or "")]
    packages = {package.name: package for package in found}
    steps = site.profiles[env.profile].steps_on(request.arch) if env.profile else ()
    toolchain = Toolchain.of(steps).then((), spec.variables)

    builds = {b.package: b for b in installed_builds(packages, platform, site.hardware)}
    if linkage:
        builds = {package: _with_binaries(build, linkage) for package, build in builds.items()}
    from_module = {canonicalize_name(package).removesuffix("lib") for package in env.from_module}
    for package, modules in _MODULE_NAMES.items():
        if package in from_module or (package not in builds and toolchain.versions_of(*modules)):
            builds[package] = _declared(package, env, toolchain)

    inspected = {}
    for package, (version, inspection) in read_inspections(request).items():
        if package in builds and _is_inspection_of(version, builds[package]):
            builds[package] = _with_inspection(builds[package], version, inspection)
            inspected[package] = inspection
        elif package not in builds and canonicalize_name(package) in from_module:
            inspected[package] = inspection
    extensions = {*table("packages")["source_only"], *(linkage.cuda_sources if linkage else ())}
    compiled = {
        package: Source.model_construct(gpu=True)
        for package in sorted(extensions - table("packages")["nvcc_users"].keys())
        if _is_compiled(package, packages, lock)
    } | {
        package: source.model_copy(update={"gpu": source.gpu or package in extensions})
        for package, source in sources.items()
        if not source.wheel
    }
    return EnvContents(request, packages, lock, linkage, builds, inspected, toolchain, compiled)


def _is_compiled(name: str, packages: Packages, lock: Lock | None) -> bool:
    if lock:
        return any(source.name == name for source in lock.sources)
    return name in packages and packages[name].origin == PIP and not packages[name].file


def _with_binaries(build: Build, linkage: Examination) -> Build:
    """What the binaries show takes priority over names and tables."""
    names = GPU_PACKAGES.get(build.package, ())
    parts = [part for part in linkage.parts if part.package in names and part.main and part.gpu]
    code = {name: held for part in parts for name, held in part.gpu_code.items()}
    if not code:
        is_cpu = names and not parts and linkage.unread.keys().isdisjoint(names)
        return replace(build, is_read=True, runtime=CPU if is_cpu else build.runtime)
    seen = _runtime_of(Inspection(code).all_code, parts[0].cuda)
    named = build.runtime or seen
    agrees = named.kind == seen.kind and (named.version or "").startswith(seen.version or "")
    return replace(build, is_read=True, code=code, runtime=named if agrees else seen)


def _declared(package: str, env: Env, toolchain: Toolchain) -> Build:
    """From `2.1.2+cu121`, which may be followed by the targets: `sm_70 sm_80 compute_80`."""
    words = env.module_builds.get(package, "").split()
    if not words:
        names = toolchain.versions_of(*_MODULE_NAMES[package])
        numbered = re.match(r"\d+\.\d+\.\d+", names[-1] if names else "")
        return Build(package, numbered[0] if numbered else None, MODULE, None)
    version, *targets = words
    runtime = named_runtime(version.partition("+")[2])
    if targets and not runtime:
        runtime = _runtime_of(GpuCode.of(targets), None)
    code = {package: GpuCode.of(targets, cuda_version(runtime))} if targets else {}
    return Build(package, version, MODULE, runtime, code)


def _is_inspection_of(version: str, build: Build) -> bool:
    """An inspection is out of date once the site names another build."""
    if not build.version:
        return build.origin == MODULE
    seen = named_runtime(version.partition("+")[2])
    same_runtime = not seen or not build.runtime or seen == build.runtime
    return same_runtime and same_release(version, build.version)


def _with_inspection(build: Build, version: str, inspection: Inspection) -> Build:
    named = named_runtime(version.partition("+")[2]) or build.runtime
    build = replace(build, version=version, runtime=named)
    if build.package == "jax":
        return build  # its kernels are compiled when it runs, by a plug-in kept elsewhere
    if inspection.code:
        seen = _runtime_of(inspection.all_code, inspection.cuda_runtime)
        runtime = named if named and named.kind == seen.kind and named.version else seen
        return replace(build, runtime=runtime, code=inspection.code)
    is_cpu = inspection.binaries and not (inspection.unread or inspection.cuda_runtime or named)
    return replace(build, runtime=CPU) if is_cpu else build


def _runtime_of(code: GpuCode, cudart: str | None) -> Runtime:
    if any(target.startswith(("gfx", "amdgcn")) for target in code.counts):
        return Runtime("rocm")
    # From CUDA 11 on, the library's name tells the major version alone.
    return Runtime("cuda", "11" if cudart == "11.0" else cudart)
