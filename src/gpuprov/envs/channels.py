"""Conda channels: their names in env files and locks, and their URLs at a site."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote

from rattler import Channel

from gpuprov.envs.downloads import Artifact
from gpuprov.envs.lock import CondaPackage
from gpuprov.envs.spec import EnvSpec
from gpuprov.errors import redact
from gpuprov.site import Software

_SUBDIR = re.compile(r"/(noarch|linux-(64|aarch64|ppc64le))$")
_PACKAGE_URL = re.compile(
    r"(?P<channel>.+)/(?P<subdir>noarch|[a-z]+-\w+)/(?P<file>"
    r"(?P<name>\w[\w.-]*)-(?P<version>[\w.+!]+)-(?P<build>[\w.+]+)\.(conda|tar\.bz2))",
    re.ASCII,
)


@dataclass(frozen=True)
class Channels:
    names: tuple[str, ...]
    """Names or URLs, highest priority first."""
    mirror: str | None = None

    @classmethod
    def of(cls, site: Software, spec: EnvSpec) -> Self:
        """The site's channels replace `defaults`, since gpuprov cannot accept Anaconda's terms."""
        named = [text.partition("::")[0] for text in spec.conda if "::" in text]
        named = [name if "://" in name else _SUBDIR.sub("", name) for name in named]
        names: list[str] = []
        for name in (*(spec.channels or ["defaults"]), *named):
            names.extend(site.conda.channels if name == "defaults" else [name])
        unique = dict.fromkeys(name.rstrip("/") for name in names if name != "defaults")
        return cls(tuple(unique), site.network.conda_mirror)

    def url(self, name: str) -> str:
        """`name` may come from a lock, where its token is redacted."""
        name = next((own for own in self.names if redact(own) == name), name)
        if self.mirror and "://" not in name:
            return f"{self.mirror.rstrip('/')}/{name}"
        return Channel(name).base_url.rstrip("/")

    def artifact(self, package: CondaPackage) -> Artifact:
        url = f"{self.url(package.channel)}/{package.subdir}/{package.file}"
        return Artifact(package.file, package.sha256, lambda: url, package.size)


def split_url(url: str) -> dict[str, str] | None:
    """The parts of a package's URL. Its channel is a name if it has one, so that mirrors apply."""
    folder, _, file = url.rpartition("/")
    if not (match := _PACKAGE_URL.fullmatch(f"{folder}/{unquote(file)}")):
        return None
    named = match["channel"].removeprefix(Channel("x").base_url.removesuffix("x/"))
    return match.groupdict() | ({} if named.startswith("t/") else {"channel": named})


def explicit_line(package: CondaPackage) -> str:
    """A line of an @EXPLICIT list. conda-meta keeps this URL, so it must hold no secret."""
    channel = Channel(package.channel.replace("***@", "").replace("/t/***", "")).base_url
    return f"{channel.rstrip('/')}/{package.subdir}/{package.file}#{package.sha256}"
