"""The site file: a typed description of a cluster."""

from gpuprov.site.load import load_site
from gpuprov.site.model import Site
from gpuprov.site.software import RootSettings, Software

__all__ = ["RootSettings", "Site", "Software", "load_site"]
