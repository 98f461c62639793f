from gpuprov.facts.cpu import Cpu

__all__ = ["Cpu"]
