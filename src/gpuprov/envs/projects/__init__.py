"""Every kind of env file, read into an `EnvSpec`. No reader runs code or uses the network."""

from gpuprov.envs.projects.formats import is_env_file, read_spec

__all__ = ["is_env_file", "read_spec"]
