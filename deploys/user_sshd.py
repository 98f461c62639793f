from gpuprov.deploys import user_sshd

user_sshd()
