"""What `conda list --explicit` and `conda list --export` print."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from rattler.exceptions import InvalidMatchSpecError, ParseExplicitEnvironmentSpecError
from rattler.explicit_environment import ExplicitEnvironmentSpec

from gpuprov.envs.channels import split_url
from gpuprov.envs.project import CondaFile, ForeignLock, Project
from gpuprov.envs.projects.pylock import worth_naming
from gpuprov.envs.spec import EnvSpec, match_spec
from gpuprov.errors import InputError
from gpuprov.site.envs import Env
from gpuprov.site.yamlfile import read_text

_HASH = re.compile(r"(?P<md5>[0-9a-f]{32})|(sha256:)?(?P<sha256>[0-9a-f]{64})|")


def read_explicit(env: Env, platform: str) -> EnvSpec:
    files = []
    for place, line in _lines(env.file):
        if line == "@EXPLICIT":
            continue
        line = os.path.expanduser(os.path.expandvars(line))  # as conda does
        try:
            [entry] = ExplicitEnvironmentSpec.from_str(f"@EXPLICIT\n{line}").packages
        except (ParseExplicitEnvironmentSpecError, ValueError):
            raise InputError(f"{place}: {line!r} is not the URL of a conda package") from None
        url, _, fragment = entry.url.partition("#")
        if not (digests := _HASH.fullmatch(fragment.lower())):
            raise InputError(f"{place}: {fragment!r} is neither an md5 nor a sha256")
        files.append(CondaFile(url, digests["sha256"], digests["md5"]))
        check_url(url, platform, place)
    lock = ForeignLock("export the list again", conda=tuple(files))
    names = conda_names(files, env.file)
    channels = channels_of(files)
    return EnvSpec(channels=channels, conda=worth_naming(names), project=Project(lock=lock))


def read_export(env: Env, _platform: str) -> EnvSpec:
    """It names no channels, and marks pip's packages by their build string."""
    conda, pip = [], []
    for place, line in _lines(env.file):
        if wheel := re.fullmatch(r"([\w.-]+)=([\w.+!]+)=pypi_0", line):
            pip.append(f"{wheel[1]}=={wheel[2]}")
            continue
        try:
            match_spec(line)
        except InvalidMatchSpecError as error:
            raise InputError(f"{place}: {line!r} is not a conda package spec: {error}") from None
        conda.append(line)
    return EnvSpec(conda=tuple(conda), pip=tuple(pip))


def check_url(url: str, platform: str, place: str) -> None:
    if not (parts := split_url(url)):
        raise InputError(f"{place}: {url} is not like CHANNEL/{platform}/NAME-VERSION-BUILD.conda")
    if parts["subdir"] not in (platform, "noarch"):
        raise InputError(
            f"{place}: {parts['file']} is for {parts['subdir']}, but the nodes are {platform}. "
            "Make the list on that platform."
        )


def conda_names(files: Iterable[CondaFile], path: Path) -> list[str]:
    names = [parts["name"] for file in files if (parts := split_url(file.url))]
    if "python" not in names:
        raise InputError(f"{path}: it has no python, which gpuprov needs to test an env. Add it.")
    for name in {name for name in names if names.count(name) > 1}:
        raise InputError(f"{path}: it has two builds of {name}. Keep one.")
    return names


def channels_of(files: Iterable[CondaFile]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(p["channel"] for file in files if (p := split_url(file.url))))


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        if (line := line.strip()) and not line.startswith("#"):
            yield f"{path}:{number}", line
