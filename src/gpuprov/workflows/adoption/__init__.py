"""Turning a conda env or a venv on the cluster into an env file and its locks."""

from gpuprov.workflows.adoption.adopt import adopt, new_env
from gpuprov.workflows.adoption.installed import read_installed

__all__ = ["adopt", "new_env", "read_installed"]
