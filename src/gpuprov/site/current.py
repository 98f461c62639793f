"""The sites of this run. Inventory data holds a path, since pyinfra copies and prints it."""

from gpuprov.site.load import load_site
from gpuprov.site.model import Site

_SITES: dict[str, Site] = {}


def remember(site: Site) -> str:
    """The path that `recall` knows the site by."""
    _SITES[str(site.path)] = site
    return str(site.path)


def recall(path: str) -> Site:
    if path not in _SITES:
        _SITES[path] = load_site(path)
    return _SITES[path]
