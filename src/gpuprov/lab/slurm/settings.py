"""`slurm:` in lab.yaml: which Slurm the lab runs, and how strict it is."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from gpuprov.site.nodes import Nodes
from gpuprov.site.values import Line, Many, Model, Name, Time, Variable, Word, shaped

Release = Literal["20.11", "22.05", "24.11"]
ClusterName = Annotated[str, shaped(r"[a-z][a-z0-9_-]*", "a cluster's name, in lower case")]
Limit = Annotated[str, shaped(r"[A-Za-z]+", "one of sacctmgr's limits, such as MaxWall")]


class Accounting(Model):
    accounts: Many[Word] = ()
    """Besides the site's. The first is every user's default."""
    qos: dict[Word, dict[Limit, Word]] = Field(default_factory=dict)
    per_partition: bool = False


def _switch(value: Any) -> Any:
    return {"true": {}, "false": None}.get(value, value) if isinstance(value, str) else value


class Partition(Model):
    nodes: Nodes | None = None
    max_time: Time | None = None


class Required(Model):
    """What every job must name."""

    constraint: Word | None = None
    reservation: Name | None = None
    cluster: ClusterName | None = None


class SlurmSettings(Model):
    version: Release | None = None
    accounting: Annotated[Accounting | None, BeforeValidator(_switch)] = None
    partitions: dict[Name, Partition] = Field(default_factory=dict)
    enforce_part_limits: bool = False
    force_partition: Name | None = None
    variables: dict[Variable, Line] = Field(default_factory=dict)
    require: Required = Required()
    refuse_memory: bool = False
    gres: bool = True
    cloud: Nodes | None = None
    pam: Literal["pam_slurm", "pam_slurm_adopt"] | None = None

    @property
    def filters_jobs(self) -> bool:
        required = self.require.constraint or self.require.reservation
        return bool(required or self.force_partition or self.refuse_memory)
