from gpuprov.deploys import login

login()
