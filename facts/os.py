from gpuprov.facts.os import Os

__all__ = ["Os"]
