"""What gpuprov has installed under a root."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from gpuprov import node
from gpuprov.hardware.target import Target
from gpuprov.node.agent.state import State
from gpuprov.probe.frame import Reading, Section
from gpuprov.probe.parts import search

_ABOUT_ENVS = {
    *("folder", "target", "hold", "state", "result", "last"),
    *("env", "env-number", "env-moved", "candidate", "candidate-number"),
}


@dataclass(frozen=True)
class PublishedEnv:
    """A current generation, or a candidate."""

    generation: int
    spec: str
    module_stamp: str | None
    modules: tuple[str, ...]
    held_at: tuple[str, ...] = ()
    """After a rollback, the specs that are not to be deployed."""


@dataclass(frozen=True)
class FailedBuild:
    number: int
    spec: str
    module_stamp: str | None
    error: str


@dataclass(frozen=True)
class InstalledEnv:
    """All that the root holds of one env on one architecture."""

    current: PublishedEnv | None = None
    candidate: PublishedEnv | None = None
    is_linked: bool = False
    """Users can name it, whether or not it works."""
    moved_from: str | None = None
    """Where the current generation was built, if that is not where it is."""
    target: Target | None = None
    hold_time: float | None = None
    state: State = field(default_factory=State)
    failed: FailedBuild | None = None
    """The latest build, if it failed."""

    @property
    def latest(self) -> PublishedEnv | None:
        return self.candidate or self.current


@dataclass
class Installed:
    problem: str | None = None
    """Why the root could not be read."""
    foreign: bool = False
    """The root holds files, but is not gpuprov's."""
    format: str | None = None
    folders: tuple[str, str] | None = None
    """The group and mode of the root's folders, once they are all there."""
    conda: str | None = None
    """The recipe of the base installation, or `unfinished`."""
    sha256: dict[str, str] = field(default_factory=dict)
    modes: dict[str, str] = field(default_factory=dict)
    labels: dict[str, InstalledEnv] = field(default_factory=dict)
    default_env: str | None = None
    arch_of: dict[str, str] = field(default_factory=dict)
    """The node map that activation uses now. `*` stands for every node."""

    @cached_property
    def envs(self) -> dict[str, PublishedEnv]:
        return {label: env.current for label, env in self.labels.items() if env.current}

    def has_inherited(self, new: str, old: str) -> bool:
        generation = self.env(old).current or self.env(old).candidate
        return not generation or self.env(new).state.inherited == f"{old}/{generation.generation}"

    def is_behind(self, new: str, old: str) -> bool:
        """Whether a label that is taken up again lacks what happened under its other name."""
        target = self.env(old).target
        return bool(target) and target == self.env(new).target and not self.has_inherited(new, old)

    def env(self, label: str) -> InstalledEnv:
        return self.labels.get(label, InstalledEnv())


def installed_section(root: str) -> Section:
    return Section("installed", node.script(Path(__file__).with_name("probe.sh"), root=root))


@lru_cache(maxsize=8)  # Every resource under a root reads it.
def parse_installed(reading: Reading) -> Installed:
    if reading.status == "timeout":
        return Installed(problem="it did not answer in time. Is the mount stale?")
    if reading.status == "error":
        return Installed(problem=reading.text.strip() or "it could not be read")
    return _parse(reading.text)


def _parse(text: str) -> Installed:
    state = Installed()
    said: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for line in text.splitlines():
        match line.split(maxsplit=2):
            case ["foreign"]:
                state.foreign = True
            case ["format", *version]:
                state.format = " ".join(version)
            case ["folders", group, mode]:
                state.folders = group, mode
            case ["conda", *recipe]:
                state.conda = " ".join(recipe)
            case ["sha256", digest, path]:
                state.sha256[path] = digest
            case ["mode", mode, path]:
                state.modes[path] = mode
            case [kind, label, value] if kind in _ABOUT_ENVS:
                said[label][kind] = value
    state.labels = {label: _installed_env(lines) for label, lines in said.items()}
    state.default_env = search(r"^default '?([^'\n]*)", text)
    for arch, names in re.findall(r"^nodes (\S+) (.*)", text, re.MULTILINE):
        state.arch_of |= {name.strip("'"): arch for name in names.split(" | ")}
    return state


def _installed_env(said: Mapping[str, str]) -> InstalledEnv:
    """A damaged record counts as missing."""

    def record(kind: str) -> dict[str, Any]:
        with suppress(ValueError, TypeError):
            return dict(json.loads(said.get(kind, "")))
        return {}

    hold, result, target, failed = record("hold"), record("result"), record("target"), None

    def generation(kind: str, held_at: tuple[str, ...] = ()) -> PublishedEnv | None:
        with suppress(KeyError, TypeError, ValueError):
            built = record(kind)
            number = int(said.get(f"{kind}-number", built["number"]))
            modules = tuple(built["modules"])
            return PublishedEnv(number, built["spec"], built["module_stamp"], modules, held_at)
        return None

    with suppress(KeyError, ValueError):
        inputs = result["spec"], result["module_stamp"]
        failed = FailedBuild(int(said["last"]), *inputs, result["error"])
    known = {key: target.get(key) for key in ("cpu", "glibc", "driver", "cuda")}
    return InstalledEnv(
        current=generation("env", tuple(filter(None, [hold.get("spec"), *hold.get("also", ())]))),
        candidate=generation("candidate"),
        is_linked=not said.keys().isdisjoint({"env", "env-number", "candidate-number"}),
        moved_from=said.get("env-moved"),
        target=Target(gpus=tuple(target.get("gpus", ())), **known) if target else None,
        hold_time=hold.get("at"),
        state=State.from_record(record("state")),
        failed=failed,
    )
