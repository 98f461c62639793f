"""What the compute nodes get: the envs, and the checks that jobs can run there."""

from gpuprov.deploys import steps

steps.build_envs()
steps.check_gpus()
steps.check_access()
