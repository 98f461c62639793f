"""Everything that a build needs, so that its job can finish with the controller gone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from gpuprov.node.layout import EnvPaths


@dataclass(frozen=True)
class SourceBuild:
    name: str
    archive: str
    subdirectory: str | None
    build_tools: list[str]
    modules: list[str]
    variables: dict[str, str]
    settings: list[str]
    files: dict[str, str]


@dataclass(frozen=True)
class BuildRecipe:
    """What decides a generation's contents. A change here makes the env out of date."""

    packages: list[str]
    wheels: list[str]
    sources: list[SourceBuild]
    compile_for: dict[str, str]
    """Variables that name the GPUs to compilers. Empty where nothing is compiled."""
    cpu_flags: list[str]
    profile: str
    from_module: list[str]
    links: list[str]
    variables: dict[str, str]
    imports: list[str]
    checks: list[str]


@dataclass(frozen=True)
class Job:
    options: list[str]
    minutes: int
    partitions: list[str]
    """An empty name stands for Slurm's default."""
    nodes: list[str]
    """Where the job may run."""


@dataclass(frozen=True)
class Plan:
    root: str
    env: str
    arch: str
    platform: str
    tools: str
    spec: str
    """A digest of the contents."""
    module_stamp: str | None
    replaces: list[int]
    """Generations that must go although they match, as they have been tampered with."""
    contents: BuildRecipe
    lock: dict[str, Any]
    requested: list[str]
    """The Python packages that the env file names."""
    native: list[str]
    """The packages that a compiled wheel may depend on."""
    gpus: list[str]
    gpu_vendor: str | None
    cuda: str | None
    cpu_needs: list[str]
    waived: dict[str, str]
    job: Job | None
    unpacked: str = ""
    conda: str = ""
    """A conda that installs the packages in place of micromamba."""
    manual: bool = False
    """The generation becomes the candidate."""
    known_hold: float | None = None
    """The time of the hold that the deploy saw. Any other hold keeps the build from publishing."""
    leases: bool = True

    @property
    def paths(self) -> EnvPaths:
        return EnvPaths(Path(self.root), f"{self.env}_{self.arch}")

    def file(self, relative_path: str) -> Path:
        return Path(self.root, "cache", "files", relative_path)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        sources = [SourceBuild(**source) for source in data["contents"]["sources"]]
        contents = BuildRecipe(**data["contents"] | {"sources": sources})
        parts: dict[str, Any] = {"contents": contents, "job": data["job"] and Job(**data["job"])}
        return cls(**data | parts)
