"""An env's packages, as far as its lock or its pins tell."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from gpuprov.envs.channels import split_url
from gpuprov.envs.lock import Lock
from gpuprov.envs.markers import holds
from gpuprov.envs.project import Entry, Project
from gpuprov.envs.requirements import parse_requirement
from gpuprov.envs.spec import EnvSpec, conda_name, match_spec
from gpuprov.errors import redact

PIP = "pip"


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
    project = spec.project or Project()
    conda, pip = [_conda_pin(text, channels) for text in spec.conda], list(spec.pip)
    if project.lock:
        urls = filter(None, (split_url(file.url) for file in project.lock.conda))
        conda = [
            Package(u["name"], u["version"], _channel_name(u["channel"]), u["build"]) for u in urls
        ]
        pip = list(map(_locked_pin, (project.lock.pylock or {}).get("packages", ())))
    if pinned := re.search(r"==(3[\d.]*\d)", project.python or ""):
        conda.append(_conda_pin(f"python={pinned[1]}", channels))
    pip += [folder.name for folder in project.folders]
    own = {source.get("index") for source in project.uv.sources.get("torch", ())}
    places = [index["url"] for index in project.uv.indexes if index["name"] in own]
    indexes = re.findall(
        r"/whl/(cpu|cu\d+|rocm[\d.]+)(?![\w.])", " ".join(places or spec.pip_options)
    )
    variant = indexes[0] if len(set(indexes)) == 1 else "several" if indexes else ""
    version = next((package.version or "" for package in conda if package.name == "python"), "")
    python = version if "." in version else None
    return conda + [package for text in pip for package in pip_pin(text, variant, platform, python)]


def _locked_pin(entry: Entry) -> str:
    """Which extras and groups are chosen is worked out only when the env is locked."""
    marker = entry.get("marker", "")
    if "version" not in entry or re.search("extras|dependency_groups", marker):
        return str(entry["name"])
    return f"{entry['name']}=={entry['version']}" + (f" ; {marker}" if marker else "")


def pip_pin(
    text: str, index_variant: str = "", platform: str = "linux-64", python: str | None = None
) -> Iterator[Package]:
    """Nothing for a URL or a path that does not name its package."""
    if wheel := re.search(r"([\w.]+)-([^-/]+)-[^/]+\.whl", unquote(text)):
        yield _pip_package(wheel[1], wheel[2], file=wheel[0])
        return
    requirement = parse_requirement(text)
    if not requirement or (applies := _applies(requirement, platform, python)) is False:
        return
    pins = [
        specifier.version.removesuffix(".*")
        for specifier in requirement.specifier
        if specifier.operator in ("==", "===")
        or (specifier.operator == "~=" and specifier.version.count(".") > 1)
    ]
    variant = index_variant if requirement.name == "torch" else " ".join(sorted(requirement.extras))
    yield _pip_package(requirement.name, pins[0] if pins and applies else None, variant)


def _applies(requirement: Requirement, platform: str, python: str | None) -> bool | None:
    """None where that is not known."""
    try:
        return holds(str(requirement.marker or ""), platform, python)
    except (ValueError, KeyError):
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
