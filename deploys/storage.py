from gpuprov.deploys import storage

storage()
