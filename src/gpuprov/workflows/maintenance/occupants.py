"""What a node is in use for."""

from pathlib import Path

from gpuprov.node import script
from gpuprov.node.gpu_use import CLAIMS, LOCAL_CLAIMS
from gpuprov.node.maintenance import JOBS
from gpuprov.resources import Node
from gpuprov.site import Site
from gpuprov.workflows.maintenance.slurm import SlurmControl

_HERE = Path(__file__).parent
_SECONDS = 120


def occupants(site: Site, node: Node, slurm: SlurmControl) -> list[str]:
    """Such as `job 12`. Raises RemoteError, so a node that cannot be asked is never idle."""
    return slurm.jobs(node.name) or processes(site, node)


def processes(site: Site, node: Node) -> list[str]:
    """What the node itself can tell, which costs Slurm nothing. Raises RemoteError."""
    found = node.run(script(_HERE / "occupants.sh"), _SECONDS, as_root=True)
    if not site.scheduler:  # Not as root, whom NFS may not let into the folder.
        folders = f"{site.root}/{CLAIMS} {LOCAL_CLAIMS}"
        found += node.run(script(_HERE / "claims.sh", folders=folders, jobs=JOBS), _SECONDS)
    return list(dict.fromkeys(filter(None, found)))
