from gpuprov.facts.conda import Conda

__all__ = ["Conda"]
