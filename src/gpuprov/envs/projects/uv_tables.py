"""`[tool.uv]`. Source: uv's reference of settings."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from gpuprov.envs.projects.toml import Table
from gpuprov.site.values import Line, Many


class Source(Table):
    index: Line | None = None
    git: Line | None = None
    rev: Line | None = None
    tag: Line | None = None
    branch: Line | None = None
    url: Line | None = None
    subdirectory: Line | None = None
    path: Line | None = None
    package: bool = True
    workspace: bool = False
    marker: Line = ""
    extra: str | None = None
    group: str | None = None

    @property
    def direct_url(self) -> str | None:
        """As a requirement has it after the @."""
        url = self.url
        if self.git:
            ref = self.rev or self.tag or self.branch
            url = f"git+{self.git.removeprefix('git+')}" + (f"@{ref}" if ref else "")
        return url and url + (f"#subdirectory={self.subdirectory}" if self.subdirectory else "")


class Index(Table):
    url: Line
    name: Line | None = None
    explicit: bool = False
    default: bool = False
    format: Line = "simple"


class Metadata(Table):
    name: Line
    version: Line | None = None
    requires_dist: tuple[Line, ...] = ()
    requires_python: Line | None = None
    provides_extra: tuple[Line, ...] = ()


_Sources = Annotated[
    tuple[Source, ...], BeforeValidator(lambda given: [given] if isinstance(given, dict) else given)
]


class Uv(Table):
    package: bool | None = None
    workspace: dict[str, Any] | None = None
    default_groups: Many[str] | None = None
    dev_dependencies: tuple[str, ...] = ()
    sources: dict[str, _Sources] = {}
    index: tuple[Index, ...] = ()
    constraint_dependencies: tuple[Line, ...] = ()
    override_dependencies: tuple[Line, ...] = ()
    exclude_dependencies: tuple[Line, ...] = ()
    dependency_metadata: tuple[Metadata, ...] = ()
    index_url: Line | None = None
    extra_index_url: tuple[Line, ...] = ()
    find_links: tuple[Line, ...] = ()
    no_index: bool = False
    allow_insecure_host: tuple[Line, ...] = ()
    index_strategy: Line = "first-index"
    prerelease: Line | None = None
    resolution: Line | None = None
    exclude_newer: Any = None
    exclude_newer_package: dict[str, Any] = {}
    no_build: bool = False
    no_binary: bool = False
    no_build_package: tuple[Line, ...] = ()
    no_binary_package: tuple[Line, ...] = ()

    def options(self, folder: Path) -> list[str]:
        """The flags of `uv pip compile`. Paths are relative to `folder`."""
        searched = [index for index in self.index if not index.explicit]
        simple = [index for index in searched if index.format != "flat"]
        default = [index.url for index in simple if index.default] or [self.index_url or ""]
        extra = [*(index.url for index in simple if not index.default), *self.extra_index_url]
        flat = [*(index.url for index in searched if index.format == "flat"), *self.find_links]
        places = {"index-url": default[:1], "extra-index-url": extra, "find-links": flat}
        values: dict[str, Any] = {
            **{
                flag: [located(url, folder) for url in urls if url] for flag, urls in places.items()
            },
            "index-strategy": [self.index_strategy] if extra else [],
            "allow-insecure-host": self.allow_insecure_host,
            "prerelease": [self.prerelease],
            "resolution": [self.resolution],
            "exclude-newer": [self.exclude_newer],
            "exclude-newer-package": [
                f"{name}={str(date).replace('False', 'false')}"
                for name, date in self.exclude_newer_package.items()
            ],
            "only-binary": [":all:"] if self.no_build else self.no_build_package,
            "no-binary": [":all:"] if self.no_binary else self.no_binary_package,
        }
        flags = [f"--{flag}={value}" for flag, each in values.items() for value in each if value]
        return [*flags, *(["--no-index"] if self.no_index else [])]


def located(url: str, folder: Path) -> str:
    return url if "://" in url else str(folder / url)
