"""How commands reach nodes. A `Cluster` does without pyinfra, which takes long to import."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyinfra.api import Host


def skip_reason(host: "Host") -> str | None:
    """Why the run leaves this node alone: Slurm has it down, powered off or, for srun, busy."""
    from gpuprov.connectors import run

    return run.skip_reason(host)
