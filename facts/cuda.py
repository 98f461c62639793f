from gpuprov.facts.cuda import Cuda

__all__ = ["Cuda"]
