from gpuprov.deploys import compute

compute()
