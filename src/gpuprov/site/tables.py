"""A site's own rows for the hardware tables, in the shape of the shipped ones."""

from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, PositiveInt, model_validator

from gpuprov.hardware.lookup import SHIPPED, HardwareTables
from gpuprov.site.install import Source
from gpuprov.site.nodes import GpuArch
from gpuprov.site.values import Line, Many, Model, Name, Version, shaped

_TARGET = r"(sm|compute)_\d{2,3}[af]?|gfx[0-9a-f]{3,4}"

NvidiaArch = Annotated[str, shaped(r"sm_\d{2,3}", "like sm_75")]
Branch = Annotated[str, shaped(r"\d+", "a driver branch, such as 580")]
PciId = Annotated[str, shaped(r"[0-9a-fA-F]{4}", "four hex digits"), AfterValidator(str.lower)]
Series = Annotated[str, shaped(r"\d+\.\d+", "a major and minor version, such as 2.8")]
SeriesList = Annotated[str, shaped(r"\d+\.\d+( +\d+\.\d+)*", 'versions such as "2.8 2.9"')]
Release = Annotated[str, shaped(r"(torch|tensorflow) \d+\.\d+", 'like "torch 2.8"')]
Targets = Annotated[
    str, shaped(rf"({_TARGET})( +({_TARGET}))*", 'targets such as "sm_80 compute_90" or "gfx90a"')
]
Part = Literal[
    "dkms", "key-tools", "holds", "headers", "open", "proprietary", "libraries", "fabric-manager",
    "nvlsm", "imex", "cuda", "amdgpu", "amdgpu-needs", "rocm", "extra",
]  # fmt: skip
PackageName = Annotated[
    str,
    shaped(
        r"[A-Za-z0-9]([\w.+-]|\{(branch|kernel|cuda|rocm)\})*(?<!-)",
        "a package's name, which may hold {branch}, {kernel}, {cuda} or {rocm}",
    ),
]


class CardRow(Model):
    arch: GpuArch
    pci: Many[PciId] = ()


class RangeRow(Model):
    oldest: NvidiaArch
    newest: NvidiaArch
    lacks: Many[NvidiaArch] = ()


class ToolkitRow(RangeRow):
    gcc: PositiveInt


class BuildRow(Model):
    package: Literal["torch", "tensorflow"]
    origin: Name = "pip"
    platform: Name = "linux-64"
    versions: SeriesList
    cuda: Version | None = None
    rocm: Version | None = None
    targets: Targets

    @model_validator(mode="after")
    def _one_runtime(self) -> Self:
        if bool(self.cuda) == bool(self.rocm):
            raise ValueError("a build has exactly one of: cuda, rocm")
        return self


class PackageRow(Model):
    part: Part
    names: Many[PackageName]
    systems: Many[Literal["debian", "ubuntu", "rhel"]] = ()
    source: Source | None = None
    since: PositiveInt | None = None
    until: PositiveInt | None = None

    @model_validator(mode="after")
    def _fits_some_branch(self) -> Self:
        if self.since and self.until and self.since > self.until:
            raise ValueError(f"no branch is both since {self.since} and until {self.until}")
        return self


class AmdgpuRow(Model):
    release: Version
    rocm: Version


class Tables(Model):
    gpus: dict[Line, CardRow] = {}
    branches: dict[Branch, Series] = {}
    floors: dict[Version, Version] = {}
    last_branches: dict[NvidiaArch, Branch] = {}
    forward_compatibility: dict[Series, Many[Version]] = {}
    toolkits: dict[Version, ToolkitRow] = {}
    rocm: dict[Series, Targets] = {}
    amdgpu: dict[Series, tuple[Series, Series]] = {}
    builds: tuple[BuildRow, ...] = ()
    default_cuda: dict[Release, Series] = {}
    jax: dict[Series, RangeRow] = {}
    packages: tuple[PackageRow, ...] = ()
    amdgpu_releases: dict[Version, AmdgpuRow] = {}

    @cached_property
    def with_shipped(self) -> HardwareTables:
        return (
            HardwareTables(self.model_dump(exclude_none=True)) if self.model_fields_set else SHIPPED
        )
