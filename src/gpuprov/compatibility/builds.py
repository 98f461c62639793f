"""Which build of each framework an env holds."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from gpuprov.compatibility.packages import PIP, Package
from gpuprov.hardware.lookup import HardwareTables
from gpuprov.hardware.toolkits import Runtime
from gpuprov.hardware.versions import series
from gpuprov.node.binaries.code import GpuCode

MODULE = "module"
CPU = Runtime("cpu")

Packages = Mapping[str, Package]

_TORCH = ("torch", "pytorch", "pytorch-gpu", "pytorch-cpu")
_TENSORFLOW = ("tensorflow-rocm", "tensorflow", "tensorflow-gpu", "tensorflow-cpu")
FRAMEWORK_PACKAGES = (*_TORCH, *_TENSORFLOW, "jaxlib", "jax")
GPU_PACKAGES = {"torch": _TORCH, "tensorflow": (*_TENSORFLOW, "tensorflow-base")}
"""The packages that may hold a framework's GPU code. JAX compiles its own as it runs."""

_CUDA_PACKAGES = re.compile(r"nvidia-cuda-runtime(-cu\d+)?|cuda-cudart|cudatoolkit|pytorch-cuda")


@dataclass(frozen=True)
class Build:
    package: str
    """`torch`, `tensorflow` or `jax`, whatever conda or a wheel calls it."""
    version: str | None
    origin: str
    """`pip`, `module`, or a conda channel."""
    runtime: Runtime | None
    code: Mapping[str, GpuCode] = field(default_factory=dict)
    """What its binaries were seen or declared to hold, which overrides the tables."""
    is_read: bool = False
    """Whether the binaries of its lock were read."""

    def __str__(self) -> str:
        name = f"{self.package} {self.version}" if self.version else self.package
        named = "+" in name or not self.runtime or not self.runtime.version
        name = name if named else f"{name} for {self.runtime}"
        source = {PIP: "", MODULE: " from the module"}.get(self.origin, f" from {self.origin}")
        return name + source


def installed_builds(packages: Packages, platform: str, tables: HardwareTables) -> Iterator[Build]:
    for framework, names, runtime_of in (
        ("torch", _TORCH, _torch_runtime),
        ("tensorflow", _TENSORFLOW, _tensorflow_runtime),
        ("jax", ("jaxlib", "jax"), _jax_runtime),
    ):
        if found := [packages[name] for name in names if name in packages]:
            version = next((package.version for package in found if package.version), None)
            package = replace(found[0], version=version)
            default = tables.default_runtime(framework, version, platform)
            yield Build(framework, version, package.origin, runtime_of(package, packages, default))


def named_runtime(text: str) -> Runtime | None:
    """From `cu128`, `cuda129_mkl_py311`, `py3.8_cuda11.3_cudnn8`, `cuda12`, `rocm6.4` or `cpu`."""
    if rocm := re.search(r"rocm(\d+\.\d+(?:\.\d+)?)?", text):
        return Runtime("rocm", rocm[1])
    if cuda := re.search(r"(?<![a-z])cu(?:da)?(1\d|9)\.?(\d)?", text):
        return Runtime("cuda", ".".join(filter(None, cuda.groups())))
    return Runtime("cuda") if "cuda" in text else CPU if "cpu" in text else None


def installed_cuda(packages: Packages) -> str | None:
    """The release of the CUDA runtime library among the packages."""
    runtime = cuda_runtime(packages)
    return series(runtime.version) if runtime else None


def cuda_runtime(packages: Packages) -> Package | None:
    return next((p for n, p in packages.items() if _CUDA_PACKAGES.fullmatch(n) and p.version), None)


def _torch_runtime(package: Package, packages: Packages, default: Runtime | None) -> Runtime | None:
    if package.origin != PIP:
        on_cpu = "cpuonly" in packages or "pytorch-cpu" in packages
        return CPU if on_cpu else _conda_runtime(package, packages)
    if package.build:
        return named_runtime(package.build)
    # The table comes first, as another package may have brought the runtime that is locked.
    cuda = installed_cuda(_of_pip(packages))
    return default or (Runtime("cuda", cuda) if cuda else None)


def _tensorflow_runtime(
    package: Package, packages: Packages, default: Runtime | None
) -> Runtime | None:
    if package.name == "tensorflow-rocm":
        # AMD appends the ROCm release: 2.13.0.570 is for 5.7.0.
        rocm = re.fullmatch(r"\d+\.\d+\.\d+\.(\d)(\d)\d", package.version or "")
        return Runtime("rocm", ".".join(rocm.groups()) if rocm else None)
    if package.name == "tensorflow-cpu":
        return CPU
    if package.origin != PIP:
        return _conda_runtime(package, packages)
    on_cpu = series(package.version) == "2.0" and "tensorflow-gpu" not in packages
    return CPU if on_cpu else default


def _jax_runtime(package: Package, packages: Packages, default: Runtime | None) -> Runtime | None:
    if package.origin != PIP:
        return _conda_runtime(package, packages)
    # GPU support is a plug-in, asked for by an extra, or in old releases a local version.
    words = [p.build for name, p in packages.items() if name in ("jax", "jaxlib")]
    words += [name for name in packages if re.match("jax-(cuda|rocm)", name)]
    runtime = named_runtime(" ".join(words)) or CPU
    cuda = installed_cuda(_of_pip(packages)) or ""
    is_exact = runtime.kind == "cuda" and cuda.startswith(f"{runtime.version}.")
    return Runtime("cuda", cuda) if is_exact else runtime


def _conda_runtime(package: Package, packages: Packages) -> Runtime | None:
    named = named_runtime(package.build)
    if named and (named.version or named.kind != "cuda"):
        return named
    limit = packages.get("cuda-version")
    pinned = installed_cuda(packages) or (limit.version if limit else None)
    return Runtime("cuda", series(pinned)) if pinned else named


def _of_pip(packages: Packages) -> Packages:
    return {name: package for name, package in packages.items() if package.origin == PIP}
