from gpuprov.facts.envs import Envs

__all__ = ["Envs"]
