"""The whole cluster. Drop a step, or put your own operations between two."""

from gpuprov.deploys import steps

steps.accounts()
keys = steps.user_keys(_ignore_errors=True)  # One user's full home must not stop the builds.
steps.work_folders()
steps.slurm_includes()

steps.base_conda()
steps.module_profiles()
steps.user_commands()
steps.build_envs()

# The checks come last, so that a faulty node stops no build.
steps.check_mounts()
steps.check_gpus()
steps.check_access()
steps.confirm_keys(keys)
