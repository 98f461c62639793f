"""The operations that only make sense for a whole site. Each takes `site=site_of(host)`."""

from gpuprov.operations.converge import Commands
from gpuprov.operations.define import apply_step, host_operation
from gpuprov.site import Site


@host_operation
def accounts(site: Site) -> Commands:
    """Make the site's users and groups, and install its system packages."""
    return apply_step("accounts", site)


@host_operation
def slurm_includes(site: Site) -> Commands:
    """Write the new nodes' lines of slurm.conf and gres.conf in the site's two included files."""
    return apply_step("slurm_includes", site)


@host_operation
def commands(site: Site) -> Commands:
    """Install activate_gpu_env, submit_gpu_job and the other commands in ROOT/bin."""
    return apply_step("commands", site)


@host_operation
def access(site: Site) -> Commands:
    """Fail this host unless it sees the root and can load the profiles. Changes nothing."""
    return apply_step("access", site)
