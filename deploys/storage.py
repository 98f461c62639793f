"""Work folders and quotas, with the accounts that they belong to, and each node's mounts."""

from gpuprov.deploys import steps

steps.accounts()
steps.work_folders()
steps.check_mounts()
