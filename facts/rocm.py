from gpuprov.facts.rocm import Rocm

__all__ = ["Rocm"]
