"""The steps of a site's deploy. Each applies one public operation to the whole site.

Call a step on every host: its operation knows which hosts have work, and pyinfra only keeps
the order of operations that hosts have in common. Each returns its operation's result, or None
where the site has nothing for it.
"""

from functools import partial

from pyinfra.api.operation import OperationMeta

from gpuprov.deploys.start import is_used, site_for
from gpuprov.errors import GpuprovError
from gpuprov.operations import conda, envs, gpus, keys, maintenance, profiles, storage
from gpuprov.operations import site as site_operations
from gpuprov.operations.converge import Commands
from gpuprov.operations.define import host_operation
from gpuprov.pyinfra_internals import deploy

Result = OperationMeta | None


@deploy("Accounts", partial(is_used, "accounts"))
def accounts() -> Result:
    """Users, groups and system packages, on every node."""
    return site_operations.accounts(
        name="Set up users, groups and packages", site=site_for("accounts")
    )


@deploy("Keys", partial(is_used, "keys"))
def user_keys() -> Result:
    """Users' authorized keys and sshd host keys, on the node that writes the homes."""
    return keys.authorized(name="Install users' keys", site=site_for("keys"))


@deploy("Storage", partial(is_used, "work_folders"))
def work_folders() -> Result:
    """Groups' work folders and quotas, on the node that manages each filesystem."""
    return storage.work_folder(name="Set up work folders and quotas", site=site_for("work_folders"))


@deploy("Slurm", partial(is_used, "slurm_includes"))
def slurm_includes() -> Result:
    """The files of `scheduler.include`, from the compute nodes that are in the run."""
    return site_operations.slurm_includes(
        name="Write Slurm's included files", site=site_for("slurm_includes")
    )


@deploy("Conda", partial(is_used, "conda"))
def base_conda() -> Result:
    """The root folder, and the base conda in it."""
    return conda.installed(name="Install the base conda", site=site_for("conda"))


@deploy("Profiles", partial(is_used, "profiles"))
def module_profiles() -> Result:
    """The profiles that users source."""
    return profiles.installed(name="Install module profiles", site=site_for("profiles"))


@deploy("Commands", partial(is_used, "commands"))
def user_commands() -> Result:
    """activate_gpu_env, submit_gpu_job and the other commands, and the envs' modulefiles."""
    return site_operations.commands(name="Install users' commands", site=site_for("commands"))


@deploy("Envs", partial(is_used, "envs"))
def build_envs() -> Result:
    """Every env for every architecture in the run, side by side."""
    return envs.built(name="Build envs", site=site_for("envs"))


@deploy("Storage", partial(is_used, "mounts"))
def check_mounts() -> Result:
    """Fail the nodes that lack a declared filesystem."""
    return storage.mounted(name="Check mounts", site=site_for("mounts"))


@deploy("Nodes", partial(is_used, "gpus"))
def check_gpus() -> Result:
    """Fail the nodes whose hardware is not what their class declares."""
    return gpus.verified(name="Check CPUs, GPUs and drivers", site=site_for("gpus"))


@deploy("Nodes", partial(is_used, "access"))
def check_access() -> Result:
    """Fail the nodes that do not see the root, or cannot load a profile."""
    return site_operations.access(name="Check the root and the profiles", site=site_for("access"))


@deploy("Driver")
def drain_node() -> Result:
    """Take the nodes whose driver must change out of service, and fail those that are in use."""
    return maintenance.drained(name="Drain idle nodes", site=site_for("driver"))


@deploy("Driver", partial(is_used, "driver"))
def install_driver() -> Result:
    """The declared driver, with its files, services and toolkit, on the drained nodes."""
    return maintenance.installed(name="Install the driver", site=site_for("driver"))


@deploy("Driver", partial(is_used, "driver"))
def reboot_node() -> Result:
    """Reboot the drained nodes that need it, and wait for them."""
    return maintenance.rebooted(name="Reboot", site=site_for("driver"))


@deploy("Driver", partial(is_used, "driver"))
def resume_node() -> Result:
    """Prove the drained nodes, and put those that pass back in service."""
    return maintenance.resumed(name="Prove and resume", site=site_for("driver"))


@deploy("Keys")
def confirm_keys(result: Result) -> None:
    """Fail the host if `user_keys(_ignore_errors=True)` failed on it earlier."""
    if result:
        _fail_unless_succeeded(name="Confirm users' keys", result=result)


@host_operation
def _fail_unless_succeeded(result: OperationMeta) -> Commands:
    if result.is_complete() and result.did_error():
        raise GpuprovError("some users' keys are not as listed: see above")
    yield from ()
