"""The declared GPU driver, on nodes that run no job. For busy nodes there is `gpuprov rollout`."""

from gpuprov.deploys import steps

steps.drain_node()
steps.install_driver()
steps.reboot_node()
steps.resume_node()
steps.slurm_includes()
