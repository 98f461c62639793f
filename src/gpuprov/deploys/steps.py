"""The steps of a site's deploy. Each applies one public operation to the whole site.

Call a step on every host: its operation knows which hosts have work, and pyinfra only keeps
the order of operations that hosts have in common. Each returns its operation's result, or None
where the site has nothing for it.
"""

from pyinfra.api.operation import OperationMeta

from gpuprov.deploys.start import site_using
from gpuprov.errors import GpuprovError
from gpuprov.operations import conda, envs, gpus, keys, profiles, storage
from gpuprov.operations import site as site_operations
from gpuprov.operations.converge import Commands
from gpuprov.operations.define import host_operation
from gpuprov.pyinfra_internals import deploy

Result = OperationMeta | None


@deploy("Accounts")
def accounts() -> Result:
    """Users, groups and system packages, on every node."""
    site = site_using("accounts")
    return (
        site_operations.accounts(name="Set up users, groups and packages", site=site)
        if site
        else None
    )


@deploy("Keys")
def user_keys() -> Result:
    """Users' authorized keys and sshd host keys, on the node that writes the homes."""
    site = site_using("keys")
    return keys.authorized(name="Install users' keys", site=site) if site else None


@deploy("Storage")
def work_folders() -> Result:
    """Groups' work folders and quotas, on the node that manages each filesystem."""
    site = site_using("work_folders")
    return storage.work_folder(name="Set up work folders and quotas", site=site) if site else None


@deploy("Conda")
def base_conda() -> Result:
    """The root folder, and the base conda in it."""
    site = site_using("conda")
    return conda.installed(name="Install the base conda", site=site) if site else None


@deploy("Profiles")
def module_profiles() -> Result:
    """The profiles that users source."""
    site = site_using("profiles")
    return profiles.installed(name="Install module profiles", site=site) if site else None


@deploy("Commands")
def user_commands() -> Result:
    """activate_gpu_env, submit_gpu_job and the other commands, and the envs' modulefiles."""
    site = site_using("commands")
    return site_operations.commands(name="Install users' commands", site=site) if site else None


@deploy("Envs")
def build_envs() -> Result:
    """Every env for every architecture in the run, side by side."""
    site = site_using("envs")
    return envs.built(name="Build envs", site=site) if site else None


@deploy("Storage")
def check_mounts() -> Result:
    """Fail the nodes that lack a declared filesystem."""
    site = site_using("mounts")
    return storage.mounted(name="Check mounts", site=site) if site else None


@deploy("Nodes")
def check_gpus() -> Result:
    """Fail the nodes whose hardware is not what their class declares."""
    site = site_using("gpus")
    return gpus.verified(name="Check CPUs, GPUs and drivers", site=site) if site else None


@deploy("Nodes")
def check_access() -> Result:
    """Fail the nodes that do not see the root, or cannot load a profile."""
    site = site_using("access")
    return (
        site_operations.access(name="Check the root and the profiles", site=site) if site else None
    )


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
