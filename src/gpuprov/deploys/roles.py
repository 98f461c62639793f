"""Whole deploys, each a list of steps. They may be called for some groups of hosts alone."""

from pyinfra import host

from gpuprov.deploys import steps
from gpuprov.deploys.start import current_site, prefetch_steps
from gpuprov.operations.define import topology_of
from gpuprov.pyinfra_internals import current_host, deploy


@deploy("Cluster")
def gpu_env() -> None:
    """Everything. The nodes' own checks come last, so that a faulty node stops no build."""
    steps.accounts()
    keys = steps.user_keys(_ignore_errors=True)
    steps.work_folders()
    steps.slurm_includes()
    _install_under_root()
    steps.build_envs()
    steps.check_mounts()
    steps.check_gpus()
    steps.check_access()
    steps.confirm_keys(keys)


@deploy("Login")
def login() -> None:
    """Accounts, keys, conda, profiles and commands: all that needs no build."""
    prefetch_steps("accounts", "keys", "conda", "profiles", "commands")
    steps.accounts()
    keys = steps.user_keys(_ignore_errors=True)
    if current_site().is_shared or "compute" in host.groups:
        _install_under_root()
    steps.confirm_keys(keys)


@deploy("Compute")
def compute() -> None:
    """The envs, and the checks of each node's GPUs and profiles."""
    site = current_site()
    if not (site.is_shared and topology_of(current_host(), site).lead in site.login_nodes):
        # No login node installs these for it.
        _install_under_root()
    steps.build_envs()
    steps.check_gpus()
    steps.check_access()


@deploy("Users")
def user_sshd() -> None:
    """Users' authorized keys and sshd host keys, with the accounts that they belong to."""
    prefetch_steps("accounts", "keys")
    steps.accounts()
    steps.confirm_keys(steps.user_keys(_ignore_errors=True))


@deploy("Storage")
def storage() -> None:
    """Work folders and quotas, with the accounts that they belong to, and each node's mounts."""
    prefetch_steps("accounts", "work_folders", "mounts")
    steps.accounts()
    steps.work_folders()
    steps.check_mounts()


def _install_under_root() -> None:
    steps.base_conda()
    steps.module_profiles()
    steps.user_commands()
