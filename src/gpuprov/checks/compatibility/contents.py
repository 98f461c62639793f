"""All that is known of an env on one architecture, gathered from the site's files."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name

from gpuprov.checks.compatibility.builds import (
    CPU,
    MODULE,
    Build,
    Packages,
    installed_builds,
    named_runtime,
)
from gpuprov.checks.compatibility.packages import locked_packages, pinned_packages, pip_pin
from gpuprov.checks.compatibility.toolchains import Toolchain
from gpuprov.envs.channels import Channels
from gpuprov.envs.evidence import read_evidence
from gpuprov.envs.locking import current_lock
from gpuprov.envs.spec import read_env_file
from gpuprov.errors import InputError
from gpuprov.hardware.toolkits import Runtime
from gpuprov.hardware.versions import older
from gpuprov.node.binaries import Inspection
from gpuprov.node.binaries.code import GpuCode
from gpuprov.site import Site
from gpuprov.site.envs import Env, Source

_MODULE_NAMES = {"torch": ("pytorch", "torch"), "tensorflow": ("tensorflow",), "jax": ("jax",)}


@dataclass(frozen=True)
class Contents:
    packages: Packages = field(default_factory=dict)
    locked: bool = False
    builds: tuple[Build, ...] = ()
    inspected: Mapping[str, Inspection] = field(default_factory=dict)
    toolchain: Toolchain = field(default_factory=Toolchain)
    sources: Mapping[str, Source] = field(default_factory=dict)
    """Those that are compiled."""


def read_contents(site: Site, name: str, arch: str, platform: str) -> Contents:
    env = site.envs[name].on(arch)
    spec = read_env_file(env.file, platform)
    sources = {name: source for name, source in env.sources.items() if source.enabled}
    if lock := current_lock(site, name, arch):
        found = locked_packages(lock)
    else:
        found = pinned_packages(spec, Channels.of(site, spec).names, platform)
        found += [package for source in sources.values() for package in pip_pin(source.wheel or "")]
    packages = {package.name: package for package in found}
    steps = site.profiles[env.profile].steps_on(arch) if env.profile else ()
    toolchain = Toolchain.of(steps).then((), spec.variables)

    builds = {build.package: build for build in installed_builds(packages, platform)}
    from_module = {canonicalize_name(package).removesuffix("lib") for package in env.from_module}
    for package, modules in _MODULE_NAMES.items():
        if package in from_module or (package not in builds and toolchain.versions_of(*modules)):
            builds[package] = _declared(package, env, toolchain)

    inspected = {}
    for package, entry in read_evidence(site, name, arch).items():
        try:
            inspection, version = Inspection.from_json(entry), entry["version"]
        except (ValueError, KeyError) as error:
            raise InputError(
                f"{site.locks}: what was inspected of {package} in {name}_{arch} cannot be read: "
                f"{error}. Delete that file; the next build writes it anew."
            ) from None
        if package in builds and _describes(version, builds[package]):
            builds[package] = _as_inspected(builds[package], version, inspection)
            inspected[package] = inspection
        elif package not in builds and canonicalize_name(package) in from_module:
            inspected[package] = inspection
    compiled = {name: source for name, source in sources.items() if not source.wheel}
    return Contents(packages, bool(lock), tuple(builds.values()), inspected, toolchain, compiled)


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
    cuda = runtime.version if runtime and runtime.kind == "cuda" else None
    code = {package: GpuCode.of(targets, cuda)} if targets else {}
    return Build(package, version, MODULE, runtime, code)


def _describes(version: str, build: Build) -> bool:
    """An inspection is out of date once the site names another build."""
    if not build.version:
        return build.origin == MODULE
    same = not older(version, build.version) and not older(build.version, version)
    seen = named_runtime(version.partition("+")[2])
    return same and (not seen or not build.runtime or seen == build.runtime)


def _as_inspected(build: Build, version: str, inspection: Inspection) -> Build:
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
