"""What the login nodes provide: all that needs no build."""

from gpuprov.deploys import steps

steps.accounts()
keys = steps.user_keys(_ignore_errors=True)  # One user's full home must not stop the rest.
steps.base_conda()
steps.module_profiles()
steps.user_commands()
steps.confirm_keys(keys)
