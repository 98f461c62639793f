"""The operations, applied to a site. Each function is a whole deploy for `groups()`'s hosts."""

from gpuprov.deploys.cluster import compute, gpu_env, login, storage, user_sshd
from gpuprov.deploys.verify import verify

__all__ = ["compute", "gpu_env", "login", "storage", "user_sshd", "verify"]
