from gpuprov.facts.modules import Modules

__all__ = ["Modules"]
