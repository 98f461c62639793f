"""An env's packages, as far as its lock or its pins tell."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from gpuprov.envs.lock import Lock
from gpuprov.envs.requirements import parse_requirement
from gpuprov.envs.spec import EnvSpec, conda_name, match_spec
from gpuprov.errors import redact
from gpuprov.hardware.cpu import CONDA_PLATFORMS
from gpuprov.hardware.versions import series

PIP = "pip"

_LINUX = {"sys_platform": "linux", "platform_system": "Linux", "extra": ""}


@dataclass(frozen=True)
class Package:
    name: str
    version: str | None
    """None unless at least the major version is pinned."""
    origin: str
    """`pip`, or a conda channel."""
    build: str = ""
    """Conda's build string, or what picks the variant in pip: `cu126`, `cuda12`, `and-cuda`."""
    file: str = ""

    def __str__(self) -> str:
        return f"{self.name} {self.version or ''}".rstrip()


def locked_packages(lock: Lock) -> list[Package]:
    conda = [Package(p.name, p.version, _channel_name(p.channel), p.build) for p in lock.conda]
    archives = [source.archive for source in lock.sources if source.archive]
    return conda + [_pip_package(p.name, p.version, file=p.file) for p in (*lock.pip, *archives)]


def satisfies(package: Package | None, specifier: str) -> bool:
    """False where that cannot be told."""
    if not package or not specifier:
        return bool(package)
    try:
        return SpecifierSet(specifier).contains(Version(package.version or ""), prereleases=True)
    except InvalidVersion:
        return False


def pinned_packages(spec: EnvSpec, channels: Sequence[str], platform: str) -> list[Package]:
    conda = [_conda_pin(text, channels) for text in spec.conda]
    indexes = re.findall(r"/whl/(cpu|cu\d+|rocm[\d.]+)(?![\w.])", " ".join(spec.pip_options))
    variant = indexes[0] if len(set(indexes)) == 1 else "several" if indexes else ""
    machines = {name: machine for machine, name in CONDA_PLATFORMS.items()}
    node = {"platform_machine": machines[platform]}
    python = next((package.version or "" for package in conda if package.name == "python"), "")
    if "." in python:
        node |= {"python_version": series(python), "python_full_version": python}
    return conda + [package for text in spec.pip for package in pip_pin(text, variant, node)]


def pip_pin(
    text: str, index_variant: str = "", node: Mapping[str, str] | None = None
) -> Iterator[Package]:
    """Nothing for a URL or a path that does not name its package."""
    if wheel := re.search(r"([\w.]+)-([^-/]+)-[^/]+\.whl", unquote(text)):
        yield _pip_package(wheel[1], wheel[2], file=wheel[0])
        return
    requirement = parse_requirement(text)
    if not requirement or (applies := _applies(requirement.marker, node or {})) is False:
        return
    pins = [
        specifier.version.removesuffix(".*")
        for specifier in requirement.specifier
        if specifier.operator in ("==", "===")
        or (specifier.operator == "~=" and specifier.version.count(".") > 1)
    ]
    variant = index_variant if requirement.name == "torch" else " ".join(sorted(requirement.extras))
    yield _pip_package(requirement.name, pins[0] if pins and applies else None, variant)


def _applies(marker: Marker | None, node: Mapping[str, str]) -> bool | None:
    """None where that is not known. What `node` lacks would be taken from the controller."""
    if marker is None:
        return True
    if re.search(r"python_(full_)?version", str(marker)) and "python_version" not in node:
        return None
    try:
        return marker.evaluate({**_LINUX, **node})
    except ValueError:
        return None


def _pip_package(name: str, version: str | None, variant: str = "", file: str = "") -> Package:
    local = (version or "").partition("+")[2]
    return Package(canonicalize_name(name), version, PIP, local or variant, file)


def _conda_pin(text: str, channels: Sequence[str]) -> Package:
    spec, name = match_spec(text), conda_name(text)
    pin = re.fullmatch(r"(?:==)?(\d+(?:\.\d+)*)(?:\.?\*)?", spec.version or "")
    # The solver takes a package from the first channel that has it.
    makers = ("conda-forge", "pytorch") if name == "pytorch" else ("conda-forge",)
    listed = next((c for c in map(_channel_name, channels) if c in makers), "conda")
    channel = _channel_name(spec.channel.name or "") if spec.channel else listed
    return Package(name, pin[1] if pin else None, channel, spec.build or "")


def _channel_name(channel: str) -> str:
    return redact(channel).rstrip("/").rpartition("/")[2]
