from gpuprov.facts.driver import Driver

__all__ = ["Driver"]
