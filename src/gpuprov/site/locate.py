"""From what a user names as SITE to the site file."""

import runpy
from pathlib import Path

from gpuprov.errors import GpuprovError, InputError

HOST_DATA_KEY = "gpuprov_site"
"""The key of an inventory's data that holds the site file's path."""


def site_file(path: Path) -> Path:
    """`path` is a site file, its folder, or an inventory."""
    if path.is_dir():
        return path / "site.yaml"
    if path.suffix != ".py":
        return path
    if not path.exists():
        raise InputError(f"{path}: No such file or directory")
    by_convention = path.with_suffix("") / "site.yaml"
    return by_convention if by_convention.exists() else _named_by_inventory(path)


def _named_by_inventory(path: Path) -> Path:
    try:
        _hosts, data = runpy.run_path(str(path))["all"]
        return Path(data[HOST_DATA_KEY])
    except GpuprovError:
        raise
    except (KeyError, TypeError, ValueError):
        raise InputError(
            f"{path}: this inventory does not use gpuprov.inventory.groups()"
        ) from None
    except Exception as error:
        raise InputError(f"{path}: {error}. SITE is an inventory file or a site.yaml.") from None
