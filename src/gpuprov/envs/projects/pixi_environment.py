"""One environment of a pixi manifest, on one platform."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from packaging.utils import canonicalize_name

from gpuprov.envs.projects.choices import chosen
from gpuprov.envs.projects.pixi_tables import Environment, Feature, Manifest, Platform, Target
from gpuprov.envs.projects.pyproject import Pyproject
from gpuprov.envs.projects.toml import read_toml, table

DEFAULT = "default"


@dataclass(frozen=True)
class PixiEnvironment:
    path: Path
    manifest: Manifest
    name: str
    platform: str
    pyproject: Pyproject | None
    """If the manifest is one."""
    platform_name: str = ""

    @classmethod
    def read(cls, path: Path, name: str | None, platform: str) -> Self:
        data = read_toml(path)
        embedded = pixi_tool(data)
        tables = data if embedded is None else embedded
        # `project` is the earlier name of `workspace`.
        earlier = {"workspace": tables["project"]} if "project" in tables else {}
        manifest = table(Manifest, earlier | tables, path)
        offered = list(dict.fromkeys([DEFAULT, *manifest.environments]))
        [name] = chosen(path, "environment", [name or DEFAULT], offered)
        pyproject = None if embedded is None else Pyproject.read(path)
        return cls(path, manifest, name, platform, pyproject)

    @property
    def definition(self) -> Environment:
        return self.manifest.environments.get(self.name, Environment())

    @property
    def features(self) -> list[Feature]:
        """Highest priority first."""
        implied = [*self.pyproject.extras, *self.pyproject.groups] if self.pyproject else []
        chosen(self.path, "feature", self.definition.features, [*self.manifest.feature, *implied])
        named = [self.manifest.feature.get(name, Feature()) for name in self.definition.features]
        default = [] if self.definition.no_default_feature else [self.manifest]
        return [self.definition, *named, *default]

    def merged(self, key: str) -> Iterator[tuple[str, Any]]:
        """One table of every feature. Within a feature, a more specific target wins."""
        for feature in self.features:
            tables = (getattr(target, key) for target in self._targets(feature))
            yield from {name: value for each in tables for name, value in each.items()}.items()

    @property
    def channels(self) -> tuple[str, ...]:
        listed = [channel for feature in self.features for channel in feature.channels]
        listed += self.manifest.workspace.channels
        listed.sort(key=lambda channel: -channel.priority)
        return tuple(dict.fromkeys(channel.channel for channel in listed))

    @property
    def python_features(self) -> set[str]:
        """Those that are also extras or groups of a pyproject.toml."""
        return set(map(canonicalize_name, self.definition.features))

    @property
    def platforms(self) -> list[str]:
        """The names of those for this subdir that all its features allow, in pixi's order."""
        listed = self.manifest.workspace.platforms or [Platform(platform=self.platform)]
        names = [each.name or each.platform for each in listed if each.platform == self.platform]
        limits = [{each.platform for each in f.platforms} for f in self.features if f.platforms]
        allowed = (name for name in names if all(each & {name, self.platform} for each in limits))
        return list(dict.fromkeys(allowed))

    def activation(self) -> tuple[dict[str, str], list[str]]:
        """The variables that can be set as they are, and notes on the rest."""
        given = [t.activation for f in reversed(self.features) for t in self._targets(f)]
        variables = {name: value for each in given for name, value in each.env.items()}
        if path := variables.get("LD_LIBRARY_PATH"):
            folders = path.replace("$CONDA_PREFIX", "${CONDA_PREFIX}").split(":")
            own = (each for each in folders if each.strip("${}") != "LD_LIBRARY_PATH")
            variables["LD_LIBRARY_PATH"] = ":".join(own)
        literal = {
            name: value
            for name, value in variables.items()
            if "$" not in value.replace("${CONDA_PREFIX}", "" if name == "LD_LIBRARY_PATH" else "$")
        }
        notes = [f"{n} is not set: its value needs a shell." for n in variables if n not in literal]
        notes += [f"{script} is not run on activation." for a in given for script in a.scripts]
        return literal, [f"{self.path}: {note}" for note in notes]

    def _targets(self, feature: Feature) -> list[Target]:
        """In the order written, as pixi applies them."""
        selectors = {"unix", "linux", self.platform, self.platform_name}
        return [feature, *(each for name, each in feature.target.items() if name in selectors)]


def pixi_tool(data: dict[str, Any]) -> dict[str, Any] | None:
    """`[tool.pixi]`, if it defines a workspace."""
    tools = data.get("tool")
    pixi = tools.get("pixi") if isinstance(tools, dict) else None
    return pixi if isinstance(pixi, dict) and pixi.keys() & {"workspace", "project"} else None
