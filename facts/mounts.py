from gpuprov.facts.mounts import Mounts

__all__ = ["Mounts"]
