from gpuprov.facts.storage import Quota, Usage

__all__ = ["Quota", "Usage"]
