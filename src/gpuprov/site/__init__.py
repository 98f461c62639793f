"""The site file: a typed description of a cluster."""

from gpuprov.site.load import load_site
from gpuprov.site.model import Site

__all__ = ["Site", "load_site"]
