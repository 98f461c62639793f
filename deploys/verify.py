from gpuprov.deploys import verify

verify()
