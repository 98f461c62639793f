"""The deploys, for the hosts of an inventory that `gpuprov.inventory.groups()` made."""

from gpuprov.deploys import steps
from gpuprov.deploys.roles import compute, gpu_env, login, storage, user_sshd
from gpuprov.deploys.verify import verify

__all__ = ["compute", "gpu_env", "login", "steps", "storage", "user_sshd", "verify"]
