"""The keys of a site that say what goes under its root. Operations take them as arguments."""

import os
import posixpath
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PrivateAttr, ValidationInfo

from gpuprov.hardware.lookup import HardwareTables
from gpuprov.site.conda import Conda, Network
from gpuprov.site.envs import Env, Waivers
from gpuprov.site.nodes import NodeClass
from gpuprov.site.profiles import Profile
from gpuprov.site.scheduler import Scheduler
from gpuprov.site.tables import Tables
from gpuprov.site.values import LocalPath, Model, Name, shaped
from gpuprov.site.yamlfile import Document


def _root(path: str, info: ValidationInfo) -> str:
    context = info.context or {}
    if context.get("local") and not path.startswith(("~", "$")):
        path = os.path.join(context["folder"], path)
    # Conda's prefixes end up in #! lines and in PATH, where nothing can be quoted.
    if not re.fullmatch(r"/[\w./@+-]*", path):
        raise ValueError(f"{path!r} is not an absolute path of letters, digits and . _ @ + - alone")
    path = "/" + posixpath.normpath(path).lstrip("/")
    if path == "/":
        raise ValueError("/ cannot be the root. Name a folder of gpuprov's own.")
    return path


Root = Annotated[str, AfterValidator(_root)]


class RootSettings(Model):
    """Where software is installed, and how it gets there."""

    root: Root
    group: Annotated[str, shaped(r"\w[\w.@-]*", "the name of a group")] | None = None
    """The Unix group whose members may change the root."""
    scheduler: Scheduler | None = None
    conda: Conda = Conda()
    network: Network = Network()
    cache: LocalPath = Field(Path(".cache"), validate_default=True)
    locks: LocalPath = Field(Path("locks"), validate_default=True)

    _document: Document = PrivateAttr(default_factory=lambda: Document(Path.cwd() / "deploy"))

    def read_from(self, document: Document) -> Self:
        self._document = document
        return self

    @property
    def path(self) -> Path:
        return self._document.path

    def place(self, *location: Any) -> str:
        """`FILE:LINE` of a key, for messages."""
        return self._document.place(location)


class Software(RootSettings):
    """The envs, and the hardware that they must run on."""

    compute: dict[Name, NodeClass] = Field(min_length=1)
    profiles: dict[Name, Profile] = {}
    envs: dict[Name, Env] = {}
    waive: Waivers = {}
    tables: Tables = Tables()

    def model_post_init(self, _context: Any, /) -> None:
        self.compute.update({name: c.using(self.hardware) for name, c in self.compute.items()})

    @property
    def hardware(self) -> HardwareTables:
        return self.tables.with_shipped

    @cached_property
    def class_of(self) -> dict[str, str]:
        """Each compute node's class."""
        return {node: name for name, spec in self.compute.items() for node in spec.nodes}

    @cached_property
    def archs(self) -> dict[str, dict[str, NodeClass]]:
        """The classes of each architecture."""
        archs: dict[str, dict[str, NodeClass]] = {}
        for name, spec in self.compute.items():
            archs.setdefault(self.arch_of(name), {})[name] = spec
        return archs

    @cached_property
    def with_install(self) -> frozenset[str]:
        """The nodes whose driver gpuprov installs."""
        return frozenset(n for spec in self.compute.values() if spec.install for n in spec.nodes)

    def with_drivers(self, drivers: Mapping[str, str]) -> Self:
        """As if these classes declared other drivers."""
        compute = {
            name: spec.model_copy(update={"driver": drivers.get(name, spec.driver)})
            for name, spec in self.compute.items()
        }
        site = self.model_copy(update={"compute": compute})
        vars(site).pop("archs", None)
        return site

    def arch_of(self, class_name: str) -> str:
        return self.compute[class_name].arch or class_name

    def platform_of(self, arch: str) -> str:
        """As far as it is declared."""
        return next(iter(self.archs[arch].values())).declared.platform or "linux-64"

    def nodes_of(self, arch: str) -> tuple[str, ...]:
        return tuple(node for spec in self.archs[arch].values() for node in spec.nodes)

    def offers(self, name: str, arch: str) -> bool:
        env = self.envs.get(name)
        return env is not None and (not env.only or arch in env.only)

    def env_on(self, name: str, arch: str) -> Env | None:
        """As it is for the architecture, if that gets it."""
        return self.envs[name].on(arch) if self.offers(name, arch) else None

    def envs_on(self, arch: str) -> dict[str, Env]:
        return {name: env for name in self.envs if (env := self.env_on(name, arch))}
