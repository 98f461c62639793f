"""The site as a whole."""

from functools import cached_property
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PositiveInt

from gpuprov.site.accepted import Accepted
from gpuprov.site.commands import Jobs, Sshd, UserFolder
from gpuprov.site.connection import Connection
from gpuprov.site.filesystems import Filesystem, MountPoint
from gpuprov.site.guide import Guide
from gpuprov.site.nodes import NodeGroup
from gpuprov.site.software import Software
from gpuprov.site.users import Accounts, Group, System, User
from gpuprov.site.values import Name

SCHEMA = 1
PERSONAL_ENVS = "~/.gpuprov"


def _readable_schema(schema: int) -> int:
    if schema != SCHEMA:
        raise ValueError(f"this release reads schema {SCHEMA}, not {schema}. Upgrade gpuprov.")
    return schema


SchemaVersion = Annotated[int, AfterValidator(_readable_schema)]


class Site(Software):
    schema_version: SchemaVersion = Field(alias="schema")
    name: Name
    shared_root: bool | None = None
    """Whether all nodes see one root. By default they do where there is a scheduler."""
    connection: Connection = Connection()
    login: NodeGroup | None = None
    storage: NodeGroup | None = None
    users: dict[Name, User] = {}
    groups: dict[Name, Group] = {}
    accounts: Accounts = Accounts()
    system: System = System()
    filesystems: dict[MountPoint, Filesystem] = {}
    guide: Guide = Guide()
    jobs: Jobs = Jobs()
    sshd: Sshd = Sshd()
    personal_envs: UserFolder = PERSONAL_ENVS
    """Each user's own envs and layers."""
    tool: bool = False
    """Install gpuprov itself in ROOT/tool."""
    accepted: tuple[Accepted, ...] = ()
    probe_timeout: PositiveInt = 20

    def __str__(self) -> str:
        """pyinfra prints an operation's arguments, and a site may hold URLs with secrets."""
        return self.name

    def as_written(self, key: str) -> Any:
        """A key's value in the site file itself, under no overlay."""
        return (self._document.data or {}).get(key)

    @property
    def is_shared(self) -> bool:
        return self.scheduler is not None if self.shared_root is None else self.shared_root

    @property
    def has_gres(self) -> bool:
        """Whether Slurm is to count the nodes' GPUs."""
        return not self.scheduler or self.scheduler.gpu_request != "none"

    @property
    def login_nodes(self) -> tuple[str, ...]:
        return self.login.nodes if self.login else ()

    @property
    def storage_nodes(self) -> tuple[str, ...]:
        return self.storage.nodes if self.storage else ()

    @property
    def people(self) -> list[str]:
        """The listed users, and the members of the listed groups."""
        members = (name for group in self.groups.values() for name in group.members)
        return list(dict.fromkeys((*self.users, *members)))

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.login_nodes, *self.class_of, *self.storage_nodes)))
