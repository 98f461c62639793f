"""How the controller reaches the nodes."""

from typing import Annotated, Literal

from pydantic import PositiveInt

from gpuprov.site.values import LocalPath, Model, shaped

Hostname = Annotated[
    str, shaped(r"(\w[\w.-]*)?\{node\}[\w.-]*", "a host name with {node} in it, as {node}.cluster")
]
Jump = Annotated[str, shaped(r"(\w[\w.-]*@)?\w[\w.-]*(:\d+)?", "none, or [USER@]HOST[:PORT]")]


class Connection(Model):
    via: Literal["openssh", "paramiko", "slurm"] | None = None
    """By default OpenSSH, where `ssh` exists. `slurm` reaches compute nodes through srun."""
    ssh_config: LocalPath | None = None
    """Read in place of ~/.ssh/config."""
    hostname: Hostname = "{node}"
    """What ssh calls the compute and storage nodes."""
    jump: Jump | None = None
    """The jump host, unless the ssh config has one for a node. By default the first login node."""
    on_login: bool | None = None
    """Whether this machine is the first login node. By default its hostname tells."""
    fan_out: Literal["auto", "always", "never"] = "auto"
    """Whether the login node probes the others for the controller."""
    timeout: PositiveInt = 10
    """Seconds for a node to answer a connection, where the ssh config sets no ConnectTimeout."""
    queue_wait: PositiveInt = 30
    """Seconds that srun waits for a node before it counts as busy."""
