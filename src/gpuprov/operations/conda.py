"""The base conda installation."""

from typing import Any

from gpuprov.operations.define import checked, manages
from gpuprov.resources import Resource
from gpuprov.resources.conda.no_lock import CondaNoLock
from gpuprov.resources.conda.resource import BaseConda, Condarc, ShellInit
from gpuprov.resources.root.resource import Root
from gpuprov.site import RootSettings
from gpuprov.site.root_length import refuse_long_root


@manages("conda")
def installed(root: str, network: dict[str, Any] | None = None, **settings: Any) -> list[Resource]:
    """Install conda in ROOT/conda. Hosts that share the root install it once between them.

    + root: a new or empty folder, or one that gpuprov has used
    + network: the keys of the site file's `network`
    + settings: the keys of the site file's `conda`, such as `distribution` and `version`

    **Example:**

    .. code:: python

        conda.installed(root="/shared/gpuprov", version="26.7")
    """
    given = checked(RootSettings, root=root, conda=settings, network=network)
    refuse_long_root(given)
    return [Root(given), BaseConda(given), Condarc(given), CondaNoLock(given), ShellInit(given)]
