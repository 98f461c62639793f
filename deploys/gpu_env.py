from gpuprov.deploys import gpu_env

gpu_env()
