"""The site as a whole."""

import os
import posixpath
import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PositiveInt, ValidationInfo

from gpuprov.site.accepted import Accepted
from gpuprov.site.commands import Jobs, Sshd, UserFolder
from gpuprov.site.conda import Conda, Network
from gpuprov.site.connection import Connection
from gpuprov.site.envs import Env, Waivers
from gpuprov.site.filesystems import Filesystem, MountPoint
from gpuprov.site.guide import Guide
from gpuprov.site.nodes import NodeClass, NodeGroup
from gpuprov.site.profiles import Profile
from gpuprov.site.scheduler import Scheduler
from gpuprov.site.tables import Tables
from gpuprov.site.users import Accounts, Group, System, User
from gpuprov.site.values import LocalPath, Model, Name, shaped
from gpuprov.site.yamlfile import Document

SCHEMA = 1


def _readable_schema(schema: int) -> int:
    if schema != SCHEMA:
        raise ValueError(f"this release reads schema {SCHEMA}, not {schema}. Upgrade gpuprov.")
    return schema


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


class Site(Model):
    schema_version: Annotated[int, AfterValidator(_readable_schema)] = Field(alias="schema")
    name: Name
    root: Root
    shared_root: bool | None = None
    """Whether all nodes see one root. By default they do where there is a scheduler."""
    group: Annotated[str, shaped(r"\w[\w.@-]*", "the name of a group")] | None = None
    """The Unix group whose members may change the root."""
    scheduler: Scheduler | None = None
    connection: Connection = Connection()
    conda: Conda = Conda()
    network: Network = Network()
    login: NodeGroup | None = None
    storage: NodeGroup | None = None
    compute: dict[Name, NodeClass] = Field(min_length=1)
    profiles: dict[Name, Profile] = {}
    envs: dict[Name, Env] = {}
    users: dict[Name, User] = {}
    groups: dict[Name, Group] = {}
    accounts: Accounts = Accounts()
    system: System = System()
    filesystems: dict[MountPoint, Filesystem] = {}
    guide: Guide = Guide()
    jobs: Jobs = Jobs()
    sshd: Sshd = Sshd()
    personal_envs: UserFolder = "~/.gpuprov"
    """Each user's own envs and layers."""
    tool: bool = False
    """Install gpuprov itself in ROOT/tool."""
    waive: Waivers = {}
    accepted: tuple[Accepted, ...] = ()
    tables: Tables = Tables()
    probe_timeout: PositiveInt = 20
    locks: LocalPath = Field(Path("locks"), validate_default=True)
    cache: LocalPath = Field(Path(".cache"), validate_default=True)

    _document: Document

    def read_from(self, document: Document) -> Self:
        self._document = document
        return self

    @property
    def path(self) -> Path:
        return self._document.path

    def as_written(self, key: str) -> Any:
        """A key's value in the site file itself, under no overlay."""
        return (self._document.data or {}).get(key)

    def place(self, *location: Any) -> str:
        """`FILE:LINE` of a key, for messages."""
        return self._document.place(location)

    @property
    def is_shared(self) -> bool:
        return self.scheduler is not None if self.shared_root is None else self.shared_root

    @property
    def login_nodes(self) -> tuple[str, ...]:
        return self.login.nodes if self.login else ()

    @property
    def storage_nodes(self) -> tuple[str, ...]:
        return self.storage.nodes if self.storage else ()

    @cached_property
    def class_of(self) -> dict[str, str]:
        """Each compute node's class."""
        return {node: name for name, spec in self.compute.items() for node in spec.nodes}

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.login_nodes, *self.class_of, *self.storage_nodes)))

    @cached_property
    def archs(self) -> dict[str, dict[str, NodeClass]]:
        """The classes of each architecture."""
        archs: dict[str, dict[str, NodeClass]] = {}
        for name, spec in self.compute.items():
            archs.setdefault(self.arch_of(name), {})[name] = spec
        return archs

    def arch_of(self, class_name: str) -> str:
        return self.compute[class_name].arch or class_name

    def nodes_of(self, arch: str) -> tuple[str, ...]:
        return tuple(node for spec in self.archs[arch].values() for node in spec.nodes)

    def envs_on(self, arch: str) -> dict[str, Env]:
        """The envs that an architecture gets, as they are for it."""
        wanted = {name: env for name, env in self.envs.items() if not env.only or arch in env.only}
        return {name: env.on(arch) for name, env in wanted.items()}
