"""One env on one architecture, as the site asks for it."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from gpuprov.envs.channels import Channels
from gpuprov.envs.digest import digest, file_sha256
from gpuprov.envs.downloads import Downloads
from gpuprov.envs.lock import lock_path
from gpuprov.envs.projects import read_spec
from gpuprov.envs.spec import EnvSpec
from gpuprov.envs.trusted_hosts import UV_OPTION, named_in
from gpuprov.errors import redact
from gpuprov.hardware.target import Target
from gpuprov.site import Software
from gpuprov.site.envs import Env, Source

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_ORIGIN_KEYS = {"git", "ref", "archive", "wheel", "sha256", "path", "sdist", "subdirectory"}
_SOLVED_KEYS = {*_ORIGIN_KEYS, "requires"}


@dataclass(frozen=True)
class EnvRequest:
    site: Software
    name: str
    arch: str
    target: Target
    edited: EnvSpec | None = None
    """Used instead of the env file, to try a fix."""

    @property
    def label(self) -> str:
        return f"{self.name}_{self.arch}"

    @property
    def lock_path(self) -> Path:
        return lock_path(self.site, self.name, self.arch)

    @cached_property
    def env(self) -> Env:
        return self.site.envs[self.name].on(self.arch)

    @cached_property
    def spec(self) -> EnvSpec:
        return self.edited or read_spec(self.env, self.target.platform or "linux-64")

    @property
    def sources(self) -> dict[str, Source]:
        return {name: source for name, source in self.env.sources.items() if source.enabled}

    @property
    def waived(self) -> dict[str, str]:
        return {str(check): why for check, why in (self.site.waive | self.env.waive).items()}

    @cached_property
    def channels(self) -> Channels:
        return Channels.of(self.site, self.spec)

    @property
    def downloads(self) -> Downloads:
        return Downloads(self.site.cache, self.site.network, named_in(self.spec.pip_options))

    @cached_property
    def inputs(self) -> str:
        """A digest of all that the solution depends on, the same in every checkout of the site."""
        spec = self.spec
        origins = [
            f"{name} {key} {self.relative(value) if isinstance(value, Path) else value}"
            for name, source in self.sources.items()
            for key, value in sorted(source.model_dump(include=_SOLVED_KEYS).items())
        ]
        projects = [
            Path(line, name) for line in spec.pip if line[0] == "/" for name in _PROJECT_FILES
        ]
        origins += [file_sha256(path) for path in projects if path.is_file()]
        # It changes no solution, and released locks were made without it.
        options = (option for option in spec.pip_options if not option.startswith(UV_OPTION))
        pip = [*sorted(spec.pip), *options, *spec.pip_constraints]
        pip = [
            re.sub(r"(?:^|(?<==))/.*", lambda m: self.relative(Path(m[0])), line) for line in pip
        ]
        origins += spec.project.inputs(self.relative) if spec.project else []
        from_module = sorted(self.env.from_module)
        parts = (self.channels.names, sorted(spec.conda), pip, from_module, origins)
        return digest([[redact(text) for text in part] for part in parts])

    def relative(self, path: Path) -> str:
        return os.path.relpath(path, self.site.path.parent)

    def with_secrets(self, url: str) -> str:
        """Put back the credentials that were redacted from a URL in the lock."""
        if "***" not in url:
            return url
        written = [u for s in self.sources.values() for u in (s.git, s.archive, s.wheel) if u]
        written += re.findall(r"(?:https?|ssh)://\S+", os.path.expandvars(" ".join(self.spec.pip)))
        lock = self.spec.foreign_lock
        written += re.findall(r"(?:https?|ssh)://[^\s']+", str(lock.pylock)) if lock else []
        for candidate in written:
            if redact(candidate).startswith(url):
                return candidate[: len(candidate) - len(redact(candidate)) + len(url)]
        return url


@dataclass(frozen=True)
class Limits:
    """Constraints that are added to the env file's, so that the solution will run."""

    conda: Sequence[str] = ()
    pip: Sequence[str] = ()
    variant: str | None = None
    """The PyTorch index to add, such as cu126. None takes it from the pins; "" adds none."""
    only_binary: Sequence[str] = ()


NO_LIMITS = Limits()
